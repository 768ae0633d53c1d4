"""Changes one camera in a config file, and keeps the rest of the file, with its comments."""

import io
import os
import stat
from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import SingleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.files import replacing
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
    # The library ties a comment to the entry above it, and people mean the one below. So it sees no whole-line ones.
    lines, above = list[str](), defaultdict[int, list[str]](list)
    for line in text.splitlines():
        (lines if line.strip() and not line.lstrip().startswith("#") else above[len(lines)]).append(line)
    edited, result = _with_changes("\n".join(lines) + "\n", names, name, changes).splitlines(), list[str]()
    for _, start, end, new_start, new_end in SequenceMatcher(None, lines, edited, autojunk=False).get_opcodes():
        new = edited[new_start:new_end]
        for offset, index in enumerate(range(start, end)):
            result += above[index] + new[offset : offset + 1]
        result += new[end - start :]
    return "".join(f"{line}\n" for line in result + above[len(lines)])


def _with_changes(text: str, names: list[str], name: str, changes: Mapping[str, Any] | None) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    root, indent, dash_indent = load_yaml_guess_indent(text, yaml=yaml)
    indent, dash_indent = (4, 2) if dash_indent is None else (max(indent or 0, 2), dash_indent)
    yaml.indent(mapping=2, sequence=indent, offset=dash_indent)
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
    return written.getvalue()


def _merge(node: Any, value: Any) -> Any:
    """Changes only what differs, so that a comment at the end of a line stays there."""
    if node is value:
        return node
    if isinstance(node, CommentedMap) and isinstance(value, Mapping):
        for key in [key for key in node if value.get(key) is None]:
            del node[key]
        for key, item in value.items():
            if item is not None and (merged := _merge(node.get(key), item)) is not node.get(key):
                node[key] = merged
        return node
    if isinstance(node, CommentedSeq) and node and value and isinstance(value[0], Mapping):
        for index in reversed(range(len(node))):
            if not any(_is_same_entry(node[index], item) for item in value):
                del node[index]
        for index, item in enumerate(value):
            if index < len(node) and _is_same_entry(node[index], item):
                _merge(node[index], item)
            else:
                node.insert(index, _node(item))
        del node[len(value) :]
        return node
    return node if node == value and isinstance(node, str) == isinstance(value, str) else _node(value)


def _is_same_entry(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """A zone, mask or view is known by its name or by its place."""
    return any(key in old and old[key] == new.get(key) for key in ("equipment", "name", "box"))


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
    """It keeps its owner and permissions. With a password, others cannot read it."""
    old = path.stat()
    try:
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "It is read-only")
        with replacing(path, 0o600) as file:
            file.write(content)
            os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode) & (~stat.S_IRWXO if private else ~0))
    except OSError as error:
        raise UserError(
            f"{path} cannot be changed: {error.strerror}. Let the service write it and its folder."
        ) from None
