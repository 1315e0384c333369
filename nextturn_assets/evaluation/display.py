"""Shows a result as sentences and tables: in a terminal, in Markdown and in a notebook."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape

from tabulate import tabulate

Table = Sequence[Sequence[str]]
"""The first row is the header."""
Block = str | Table


class Displayed(ABC):
    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        text = "".join(f"{it}\n" if isinstance(it, str) else f"\n{_drawn(it, 'plain')}\n\n" for it in self.blocks())
        return text.replace("\n\n\n", "\n\n").strip()

    def to_markdown(self) -> str:
        return "\n\n".join(
            _literal(it) if isinstance(it, str) else _drawn([list(map(_literal, row)) for row in it], "github")
            for it in self.blocks()
        )

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(it)}</p>" if isinstance(it, str) else _drawn(it, "html") for it in self.blocks())


def _drawn(table: Table, form: str) -> str:
    return str(tabulate(table, headers="firstrow", tablefmt=form, disable_numparse=True))


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#]", r"\\\g<0>", " ".join(text.split()))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
