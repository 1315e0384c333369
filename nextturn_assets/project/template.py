"""The commented settings file that `init` writes, made from the settings' own descriptions and defaults."""

import json
import re
from collections.abc import Iterator

import msgspec

from nextturn_assets.engine.settings import meta_of
from nextturn_assets.project.settings import Settings
from nextturn_assets.recipes.registry import recipes

_HEADER = "# Settings for nextturn. Paths are relative to this file; a line that is commented out shows an example.\n"
_SYSTEM = """
# A model, endpoint or baseline to evaluate in the graph. `nextturn build DATASET_report` runs and compares them all.
# [systems.small]
# model = "HuggingFaceTB/SmolLM2-135M-Instruct\""""


def settings_text(settings: Settings) -> str:
    """With a table for each dataset or, if `datasets` is set, for each of those."""
    left_out = recipes().keys() - (settings.datasets or recipes())
    systems = (line for name, it in settings.systems.items() for line in _lines(it, ("systems", name), set()))
    lines = [*_lines(settings, (), left_out), *(systems if settings.systems else [_SYSTEM])]
    return _HEADER + "\n".join(lines) + "\n"


def _lines(table: msgspec.Struct, path: tuple[str, ...], left_out: set[str]) -> Iterator[str]:
    if path:
        yield f"\n[{'.'.join(path)}]"
    values = msgspec.structs.asdict(table)
    tables = {name: it for name, it in values.items() if isinstance(it, msgspec.Struct)}
    for field in msgspec.structs.fields(table):
        meta, value = meta_of(field), values[field.name]
        example = (meta.extra or {}).get("example")
        if field.name not in (*tables, "systems") and (value is not None or example is not None):
            yield f"\n# {meta.description}."
            unset = example is not None and not value and value == getattr(type(table)(), field.name)
            yield f"# {field.name} = {toml(example)}" if unset else f"{field.name} = {toml(value)}"
    for name, inner in tables.items():
        if name not in left_out:
            yield from _lines(inner, (*path, name), set())


def toml(value: object) -> str:
    if isinstance(value, msgspec.Struct):
        return toml({key: it for key, it in msgspec.structs.asdict(value).items() if it is not None})
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else toml(key) for key in map(str, value))
        pairs = ", ".join(f"{key} = {toml(inner)}" for key, inner in zip(keys, value.values(), strict=True))
        return f"{{ {pairs} }}" if pairs else "{}"
    return json.dumps(value, ensure_ascii=False)
