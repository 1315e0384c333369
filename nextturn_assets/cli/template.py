"""The commented settings file that `init` writes, made from the settings' own descriptions and defaults."""

import json
from collections.abc import Iterator
from typing import Any, get_args

import msgspec

from nextturn_assets.settings import Settings, section

_EXAMPLES = {"scheduler": "tcp://127.0.0.1:8786", "workers": 2, "follow": "main"}


def settings_text(settings: Settings) -> str:
    header = (
        "# Settings for nextturn. Paths are relative to this file; a line that is commented out shows an example.\n"
    )
    return header + "\n".join(_lines(settings, ())) + "\n"


def _lines(table: msgspec.Struct, path: tuple[str, ...]) -> Iterator[str]:
    if path:
        yield f"\n[{'.'.join(path)}]"
    for name, kind in section(type(table)).items():
        value = getattr(table, name)
        if section(kind):
            yield from _lines(value, (*path, name))
        else:
            yield f"\n# {get_args(kind)[-1].description}."
            yield f"# {name} = {_toml(_EXAMPLES[name])}" if value is None else f"{name} = {_toml(value)}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inner}" for key, inner in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
