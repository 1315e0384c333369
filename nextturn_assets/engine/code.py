"""Digests of the code and libraries that shape a stage's output."""

import re
from functools import cache
from importlib import metadata
from pathlib import Path

from nextturn_assets.engine.files import digest_of, signature

PACKAGE = Path(__file__).parent.parent
# Imports inside functions count too. A pattern is many times quicker than parsing, which `status` would feel.
_IMPORT = re.compile(
    r"^[ \t]*(?:from (nextturn_assets[\w.]*) import (\([^)]*|.*)|import (nextturn_assets[\w.]*))", re.M
)


def code_digest(module: str) -> str:
    """Covers a module and every module of this package that it imports, however indirectly."""
    digests: dict[str, str] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        if name not in digests and (file := _file_of(name)):
            digests[name], imported = _read(file, signature(file))
            waiting |= imported
    return digest_of(digests)


def package_digest() -> str:
    return digest_of(sorted(_read(file, signature(file))[0] for file in PACKAGE.rglob("*.py")))


@cache
def library_version(name: str) -> str:
    return metadata.version(name)


@cache
def _file_of(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@cache
def _read(file: Path, _signature: object) -> tuple[str, frozenset[str]]:
    source = file.read_text(encoding="utf-8")
    imported = set()
    for parent, names, plain in _IMPORT.findall(source):
        imported |= {parent or plain, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return digest_of(source), frozenset(imported)
