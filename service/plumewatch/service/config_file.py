"""Reads a config file. Its errors give the line and the fix, and never quote a value, which may be a password."""

import difflib
import re
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from plumewatch.runtime.errors import UserError
from plumewatch.service.config import Config, SiteConfig
from plumewatch.service.config_parts import Label

_MOST_BYTES = 1_000_000
_MOST_VALUES = 50_000
_DEEPEST = 8

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]


def load_config(path: Path, content: bytes | None = None) -> Config:
    """`content` stands in for the file's, to try a change."""
    return _Document(path, content).validated(Config)


def load_part(path: Path, part: type[Model]) -> Model:
    """Passes over the cameras and the like, whose secrets may be open to the service alone."""
    document = _Document(path)
    if isinstance(document.values, dict):
        for name in Config.model_fields.keys() - part.model_fields.keys():
            document.values.pop(name, None)
    return document.validated(part)


def load_data_dir(path: Path) -> Path:
    return load_part(path, SiteConfig).data_dir


class _Named(BaseModel):
    name: Label


class _Names(BaseModel):
    cameras: list[_Named]


def load_camera_names(path: Path) -> list[str]:
    """Needs none of their passwords."""
    return [camera.name for camera in _Document(path).validated(_Names).cameras]


class _Document:
    """Plain values with their lines. Scalars stay text, so that a password of 0123 or a camera named no is kept."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self._path = path
        self._lines: dict[Place, int] = {(): 1}
        self._values_read = 0
        root = self._composed(content)
        self.values = {} if root is None else self._plain(root, ())

    def validated(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.values, context=self._path.absolute().parent)
        except ValidationError as invalid:
            # A misspelt key also shows as a missing one, and is the better thing to report.
            error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise self.error(error["loc"], _explained(error)) from None

    def error(self, place: Place, problem: str) -> UserError:
        line = next(self._lines[place[:end]] for end in range(len(place), -1, -1) if place[:end] in self._lines)
        # A key is shown only up to its first odd character, in case it is `password:secret` without its space.
        name = "".join(f"[{part}]" if isinstance(part, int) else "." + re.split(r"[^\w-]", part)[0] for part in place)
        return UserError(f"{self._path}, line {line}: {name.lstrip('.') or 'the file'}: {problem}.")

    def _composed(self, content: bytes | None) -> Node | None:
        try:
            if content is None:
                with self._path.open("rb") as file:
                    content = file.read(_MOST_BYTES + 1)
            if len(content) > _MOST_BYTES:
                raise UserError(f"{self._path}: over the limit of 1 MB. Check that this is the config file.")
            root: Node | None = YAML(typ="safe", pure=True).compose(content)
        except OSError as error:
            raise UserError(f"{self._path}: {error.strerror}. Give the path of a YAML config file.") from None
        except ReaderError as error:
            raise UserError(f"{self._path}: not UTF-8 text, at position {error.position}. Save it as UTF-8.") from None
        except RecursionError:
            raise UserError(f"{self._path}: nested too deeply. Check that this is the config file.") from None
        except MarkedYAMLError as error:
            unfinished = error.context_mark and re.search("quoted|simple key|flow", error.context or "")
            line = (error.context_mark if unfinished else error.problem_mark).line + 1
            raise UserError(
                f"{self._path}, line {line}: not valid YAML. Indent with spaces, not tabs, and line up the keys. "
                "Put a space after each colon, and 'single quotes' round a value with \\ or other signs in it."
            ) from None
        return root

    def _plain(self, node: Node, place: Place) -> object:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._values_read += 1
        if self._values_read > _MOST_VALUES:
            raise self.error(place[:3], f"takes the file over {_MOST_VALUES:,} values. Split it, or check its aliases")
        if len(place) > _DEEPEST:
            raise self.error(place[:3], f"is over {_DEEPEST} levels deep. Check its indents, brackets and aliases")
        if not str(node.tag).startswith("tag:yaml.org") or (isinstance(node, ScalarNode) and not node.value):
            raise self.error(place, "has no value. Remove it, or give one. Text that starts with # or ! needs 'quotes'")
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        return None if node.tag == "tag:yaml.org,2002:null" else node.value

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, object]:
        values: dict[str, object] = {}
        for key_node, value_node in node.value:
            if node.flow_style and value_node.value == "":
                # The "key" may be the tail of a password, cut off at a comma.
                raise self.error(place, "has an entry with no value. Put 'single quotes' round text with a comma")
            key = key_node.value if isinstance(key_node, ScalarNode) else "?"
            self._lines[(*place, key)] = key_node.start_mark.line + 1
            if key in values:
                raise self.error((*place, key), "is given twice. Remove one, or start a new camera with a dash")
            values[key] = self._plain(value_node, (*place, key))
        merged = values.get("<<")
        if isinstance(merged, dict):
            del values["<<"]
            return merged | values
        return values


def _section_at(place: Place) -> type[BaseModel]:
    section: Any = Config
    for key in (key for key in place if isinstance(key, str)):
        section = section.model_fields[key].annotation
        while inner := get_args(section):
            section = inner[0]
    assert issubclass(section, BaseModel)
    return section  # type: ignore[no-any-return]


def _explained(error: ErrorDetails) -> str:
    place = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            known = list(_section_at(place[:-1]).model_fields)
            nearest = difflib.get_close_matches(str(place[-1]).lower(), known, 1)
            return f"is not a setting. Write `{nearest[0]}`" if nearest else f"is not a setting. Use {', '.join(known)}"
        case "missing":
            return "is missing. Add it"
        case "model_type":
            return "must be lines of `key: value`, with a space after each colon"
        case "float_parsing":
            return "must be a number with no unit, such as 5 or 2.5"
        case "bool_parsing":
            return "must be true or false"
        case "list_type" if len(place) > 1:
            return "must be a list. Start each entry with a dash"
        case "ip_any_network":
            return "must be an address such as 192.0.2.5, or a network such as 192.0.2.0/24"
        case "string_pattern_mismatch":
            return "must not hold # or +, or start with $ or /"
        case "tuple_type" | "too_long" if place[-1] == "box":
            return "must be four numbers in square brackets, such as [0.4, 0.5, 0.6, 0.7]"
        case "list_type":
            return "must be a list. Start each camera with a dash, as in `- name: north-flange`"
    return (
        error["msg"]
        .removeprefix("Value error, ")
        .replace("Input should", "must")
        .replace("List should", "must")
        .replace(" after validation", "")
    )
