"""What every section of the config is made of."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationInfo

ANY_CASE = BeforeValidator(lambda word: str(word).lower())


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context or Path()
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


class Section(BaseModel, extra="forbid", hide_input_in_errors=True, validate_default=True):
    pass
