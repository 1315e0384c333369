"""A dataset's settings as Dagster's run config, so that the Launchpad shows, checks and applies them."""

from collections.abc import Iterator, Mapping

import dagster as dg
import msgspec
from msgspec import inspect

from nextturn_assets.engine.settings import meta_of, public_values

_SCALARS = {inspect.BoolType: bool, inspect.IntType: int, inspect.FloatType: float, inspect.StrType: str}


def config_of(table: msgspec.Struct) -> dict[str, dg.Field]:
    """The defaults are the table's values, less those that must stay out of the run history."""
    shown, fields = public_values(table), {}
    for field in msgspec.structs.fields(table):
        value, description = getattr(table, field.name), meta_of(field).description
        if isinstance(value, msgspec.Struct):
            fields[field.name] = dg.Field(config_of(value), description=description)
            continue
        kind, plain = _config_type(inspect.type_info(field.type)), list(value) if isinstance(value, tuple) else value
        if plain is None or msgspec.json.encode(plain) != msgspec.json.encode(shown[field.name]):
            fields[field.name] = dg.Field(kind, is_required=False, description=f"{description}. Unset: the file's.")
        else:
            fields[field.name] = dg.Field(kind, default_value=plain, description=description)
    return fields


def overrides_in(config: Mapping[str, object], table: msgspec.Struct, prefix: str) -> Iterator[tuple[str, object]]:
    for name, value in config.items():
        if isinstance(inner := getattr(table, name), msgspec.Struct) and isinstance(value, Mapping):
            yield from overrides_in(value, inner, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def _config_type(info: inspect.Type) -> object:
    match info:
        case inspect.Metadata():
            return _config_type(info.type)
        case inspect.UnionType(types=(only, inspect.NoneType()) | (inspect.NoneType(), only)):
            return dg.Noneable(_config_type(only))
        case inspect.DictType():
            return dg.Map(_config_type(info.key_type), _config_type(info.value_type))
        case inspect.CollectionType():
            return dg.Array(_config_type(info.item_type))
        case inspect.LiteralType():
            return str  # the settings' own check names the choices
    return _SCALARS.get(type(info), dg.Any)
