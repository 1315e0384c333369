"""The user's own function from one record to records of a known format."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from nextturn_assets.errors import NextturnError
from nextturn_assets.sources.values import Row


@dataclass(frozen=True)
class Converter:
    """It holds the code itself, so that workers need no access to the file."""

    file: str
    function: str
    code: bytes

    @classmethod
    def at(cls, path: Path, setting: str) -> "Converter":
        converter = cls(path.name, setting.rpartition(":")[2], path.read_bytes())
        _load(converter)
        return converter

    def __call__(self, row: Row) -> list[Row]:
        function = _load(self)
        try:
            result = function(row)
        except Exception as error:
            raise ValueError(f"{self.function} raised {self.describe(error)}") from None
        rows = [] if result is None else result if isinstance(result, list) else [result]
        if wrong := [type(row).__name__ for row in rows if not isinstance(row, dict)]:
            raise ValueError(f"{self.function} must return a dict, a list of dicts or None, not a {wrong[0]}.")
        return cast(list[Row], rows)

    def describe(self, error: Exception) -> str:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.file]
        return f"{type(error).__name__}: {error}" + (f" ({self.file}, line {lines[-1]})." if lines else ".")


@cache
def _load(converter: Converter) -> Callable[[Row], object]:
    names: dict[str, object] = {}
    try:
        exec(compile(converter.code, converter.file, "exec"), names)
    except Exception as error:
        raise NextturnError(
            f"Cannot run {converter.file}, which `convert` names: {converter.describe(error)}"
        ) from None
    if not callable(function := names.get(converter.function)):
        raise NextturnError(f"{converter.file} has no function {converter.function!r}, which `convert` names.")
    return function
