"""A glimpse of a stage's first rows, for the UI."""

import os
from collections.abc import Container

import pyarrow as pa

ROWS = 3
CELL_LENGTH = 40
_LEAD = 10


def preview_of(table: pa.Table, private: Container[str]) -> list[dict[str, str]]:
    names = [name for name in table.column_names if name not in private]
    columns = {name: _telling(list(map(_text, table[name][:ROWS].to_pylist()))) for name in names}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _text(value: object) -> str:
    if isinstance(value, dict | list):
        return " · ".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None else " ".join(str(value).split())


def _telling(cells: list[str]) -> list[str]:
    """Long texts are shown from where they begin to differ."""
    shared = len(os.path.commonprefix(cells)) if len(set(cells)) > 1 else 0  # noqa: RUF071 - they are not paths
    if shared > CELL_LENGTH // 2 and max(map(len, cells)) > CELL_LENGTH:
        cells = ["…" + cell[shared - _LEAD :] for cell in cells]
    return [cell if len(cell) <= CELL_LENGTH else cell[: CELL_LENGTH - 1] + "…" for cell in cells]
