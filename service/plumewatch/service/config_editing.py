"""Changes one camera in a config file, and keeps the rest of the file, with its comments."""

import io
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import SingleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from plumewatch.runtime.errors import UserError
from plumewatch.service.config import Config
from plumewatch.service.config_file import load_config


def edit_camera(path: Path, name: str, changes: Mapping[str, Any] | None) -> Config:
    """Sets these keys, or removes those that are None. A new name adds a camera, and no `changes` removes it."""
    before, original = load_config(path), path.read_bytes()
    text = original.decode("utf-16" if original[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    edited = _edited(text.replace("\r\n", "\n"), [camera.name for camera in before.cameras], name, changes)
    content = edited.replace("\n", "\r\n" if "\r\n" in text else "\n").encode()
    after = load_config(path, content)
    if _without(after, name) != _without(before, name):
        raise UserError(f"{path}: other settings share this camera's through an alias. Edit the file, and reload it.")
    _replace(path.resolve(), content, private=bool(changes and (changes.get("url") or changes.get("password"))))
    return after


def _without(config: Config, name: str) -> Config:
    return config.model_copy(update={"cameras": [camera for camera in config.cameras if camera.name != name]})


def _edited(text: str, names: list[str], name: str, changes: Mapping[str, Any] | None) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    root, indent, dash_indent = load_yaml_guess_indent(text, yaml=yaml)
    yaml.indent(
        mapping=2,
        sequence=max(indent or 0, 2) if dash_indent is not None else 4,
        offset=2 if dash_indent is None else dash_indent,
    )
    cameras = root["cameras"]
    if changes is None:
        del cameras[names.index(name)]
    elif name in names:
        _merge(cameras[names.index(name)], {**cameras[names.index(name)], **changes})
    else:
        if not cameras:
            cameras.fa.set_block_style()
        cameras.append(_node({"name": name, **changes}))
    if not cameras:
        root["cameras"] = CommentedSeq()
        root.ca.items.pop("cameras", None)
    yaml.dump(root, written := io.StringIO())
    # The library ties a comment to the entry above it, and drops it with that entry.
    kept = {line.strip() for line in written.getvalue().splitlines()}
    lost = [line for line in text.splitlines() if line.lstrip().startswith("#") and line.strip() not in kept]
    return written.getvalue() + "".join(f"{line}\n" for line in lost)


def _merge(node: Any, value: Any) -> Any:
    """Changes only what differs, so that comments stay beside what they describe."""
    if node is value:
        return node
    if isinstance(node, CommentedMap) and isinstance(value, Mapping):
        for key in [key for key in node if value.get(key) is None]:
            del node[key]
        for key, item in value.items():
            if item is not None and (merged := _merge(node.get(key), item)) is not node.get(key):
                node[key] = merged
        return node
    if isinstance(node, CommentedSeq) and isinstance(value, list) and node and value:
        del node[len(value) :]
        for index, item in enumerate(value):
            if index >= len(node):
                node.append(_node(item))
            elif (merged := _merge(node[index], item)) is not node[index]:
                node[index] = merged
        return node
    return node if node == value and isinstance(node, str) == isinstance(value, str) else _node(value)


def _node(value: Any) -> Any:
    if isinstance(value, Mapping):
        return CommentedMap((key, _node(item)) for key, item in value.items() if item is not None)
    if isinstance(value, list):
        items = CommentedSeq(map(_node, value))
        if not any(isinstance(item, Mapping) for item in value):
            items.fa.set_flow_style()
        return items
    plain_word = isinstance(value, str) and value.replace("-", "").isalnum()
    return SingleQuotedScalarString(value) if isinstance(value, str) and not plain_word else value


def _replace(path: Path, content: bytes, private: bool) -> None:
    """The file is the old one or the new one, whenever the power fails. With a password, others cannot read it."""
    partial, old = path.with_name(f"{path.name}.partial"), path.stat()
    try:
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "It is read-only")
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        partial.chmod(stat.S_IMODE(old.st_mode) & (~stat.S_IRWXO if private else ~0))
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise UserError(
            f"{path} cannot be changed: {error.strerror}. Let the service write it and its folder."
        ) from None
