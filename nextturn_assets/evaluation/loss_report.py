"""Per-task losses as figures, each with a 95% interval that resamples whole people."""

import math
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.intervals import RESAMPLES, ratio_by_user
from nextturn_assets.evaluation.loss import Losses
from nextturn_assets.evaluation.prompts import Cuts
from nextturn_assets.evaluation.styles import Style
from nextturn_assets.evaluation.tasks import TaskSet

if TYPE_CHECKING:
    import pandas as pd

LATE_TURN = 10
"""Turns from this one on are too few each, and are reported together."""
FEWEST_USERS = 10
"""Resampling fewer gives intervals that are too narrow."""
_MEASURES = ("nats_per_token", "perplexity", "bits_per_byte")


class Likelihood(msgspec.Struct, omit_defaults=True):
    rows: int
    tokens: int
    nats: float
    nats_per_token: float
    nats_per_token_interval: list[float]
    perplexity: float
    perplexity_interval: list[float]
    bits_per_byte: float
    bits_per_byte_interval: list[float]
    by_turn: dict[str, "Likelihood"] = {}


class Difference(msgspec.Struct):
    """Of two likelihoods of the same tasks."""

    rows: int
    users: int
    bits_per_byte: float
    interval: list[float]

    def verdict(self, below: str, above: str) -> str:
        if self.users < FEWEST_USERS:
            return f"{self.users} users are too few to tell"
        return below if self.interval[1] < 0 else above if self.interval[0] > 0 else "within noise"


class Ending(msgspec.Struct):
    """How well the probability of the end marker tells a conversation's last exchange from the others."""

    exchanges: int
    last_exchanges: int
    auc: float | None
    interval: list[float] | None


class LossReport(msgspec.Struct, kw_only=True, omit_defaults=True):
    model: str
    release: str
    dataset: str
    split: str
    style: Style
    rows: int
    users: int
    eos_scored: bool
    cut: Cuts
    document: Likelihood | None = None
    target: Likelihood | None = None
    history_gain: Difference | None = None
    """Bits per byte that the true history saves over another person's."""
    ending: Ending | None = None
    against: "LossReport | None" = None
    difference: Difference | None = None
    """This model's bits per byte less those of `against`. Below 0 is better."""

    def table(self) -> list[list[str | int]]:
        rows: list[list[str | int]] = [["", "rows", "tokens", *(name.replace("_", " ") for name in _MEASURES)]]
        for part, whole in (("document", self.document), ("target", self.target)):
            turns = {f"  turn {turn}": it for turn, it in whole.by_turn.items()} if whole else {}
            for name, it in ({part: whole} | turns).items() if whole else ():
                figures = (_shown(getattr(it, key), getattr(it, f"{key}_interval")) for key in _MEASURES)
                rows.append([name, it.rows, it.tokens, *figures])
        return rows if len(rows) > 1 else []

    def remarks(self) -> Iterator[str]:
        if gain := self.history_gain:
            verdict = gain.verdict("another person's history helps more", "the true history helps")
            yield f"History gain: {_shown(gain.bits_per_byte, gain.interval)} bits per byte; {verdict}."
        if end := self.ending:
            auc = "none, as it needs both kinds" if end.auc is None else _shown(end.auc, end.interval)
            yield f"Ending AUC: {auc}; {end.last_exchanges:,} of {end.exchanges:,} exchanges were the last."
        yield from self.cut.lines()
        if (other := self.against) and other.target and (difference := self.difference):
            figure = _shown(other.target.bits_per_byte, other.target.bits_per_byte_interval)
            yield f"Against {other.model}, in the {other.style} style: {figure} bits per byte."
            yield from (f"  {line}" for line in other.remarks())
            yield (
                f"Difference on {difference.rows:,} tasks: {_shown(difference.bits_per_byte, difference.interval)} "
                f"bits per byte; {difference.verdict(f'{self.model} is better', f'{other.model} is better')}."
            )

    @property
    def title(self) -> str:
        return (
            f"{self.model} on {self.rows:,} {self.split} tasks of {self.users:,} users, in the {self.style} style, "
            "with 95% intervals"
        )


class LossResult(LossReport, kw_only=True):
    """A report, with the per-task rows behind it."""

    tasks: pa.Table

    def to_pandas(self) -> "pd.DataFrame":
        frame: pd.DataFrame = self.tasks.to_pandas()
        return frame

    def to_dict(self) -> dict[str, object]:
        fields = {name: getattr(self, name) for name in LossReport.__struct_fields__}
        return dict(msgspec.to_builtins(LossReport(**fields)))

    def __repr__(self) -> str:
        part = self.target or self.document
        figure = [f"{_shown(part.bits_per_byte, part.bits_per_byte_interval)} bits per byte."] if part else []
        return "\n".join([f"{self.title}:", *figure, *self.remarks()])

    def _repr_html_(self) -> str:
        cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in self.table())
        rows, remarks = "".join(f"<tr>{row}</tr>" for row in cells), "<br>".join(map(escape, self.remarks()))
        return f"<table><caption>{escape(self.title)}</caption>{rows}</table><p>{remarks}</p>"


def _shown(value: float, interval: list[float] | None) -> str:
    return f"{value:.4f}" + (f" ({interval[0]:.4f} to {interval[1]:.4f})" if interval else "")


def loss_result(tasks: TaskSet, losses: Losses, against: Losses | None, *, eos: bool, seed: int) -> LossResult:
    report, rows = _report(tasks, losses, eos, seed), losses.rows
    if against:
        if "nats" not in rows.column_names:
            raise NextturnError("Models are compared on targets, so --against needs that part.")
        places = pc.index_in(rows["id"], against.rows["id"].combine_chunks())
        rows = rows.append_column("against_nats", against.rows["nats"].take(places))
        report.against = _report(tasks, against, eos, seed)
        report.difference = _difference(rows, "nats", "against_nats", seed)
    return LossResult(**msgspec.structs.asdict(report), tasks=rows)


def _report(tasks: TaskSet, losses: Losses, eos: bool, seed: int) -> LossReport:
    said, has = losses.rows.filter(pc.invert(losses.rows["ended"])), set(losses.rows.column_names)
    late = None if tasks.has_documents else LATE_TURN
    return LossReport(
        model=losses.model,
        release=tasks.release.id,
        dataset=tasks.release.manifest.dataset,
        split=tasks.split,
        style=losses.style,
        rows=len(said),
        users=len(said["user"].unique()),
        eos_scored=eos,
        cut=losses.cuts,
        document=_by_turn(said, "document_", late, seed) if "document_nats" in has else None,
        target=_by_turn(said, "", late, seed) if "nats" in has else None,
        history_gain=_difference(said, "other_history_nats", "nats", seed) if "other_history_nats" in has else None,
        ending=_ending(losses.rows, seed) if "ending_nats" in has else None,
    )


def _by_turn(rows: pa.Table, prefix: str, late: int | None, seed: int) -> Likelihood:
    whole, turns = _likelihood(rows, prefix, seed), np.asarray(rows["turn"]).clip(max=late or math.inf).astype(int)
    for turn in np.unique(turns):
        whole.by_turn[f"{turn}{'+' * int(turn == late)}"] = _likelihood(rows.filter(turns == turn), prefix, seed)
    return whole


def _likelihood(rows: pa.Table, prefix: str, seed: int) -> Likelihood:
    nats, tokens, size = (np.asarray(rows[prefix + name]) for name in ("nats", "tokens", "bytes"))
    users = rows["user"].to_pylist()
    loss, interval = ratio_by_user(users, nats, tokens, seed)
    bits = ratio_by_user(users, nats / math.log(2), size, seed)
    perplexities = list(map(math.exp, interval))
    return Likelihood(
        len(rows), int(tokens.sum()), float(nats.sum()), loss, interval, math.exp(loss), perplexities, *bits
    )


def _difference(rows: pa.Table, column: str, less: str, seed: int) -> Difference | None:
    if not (rows := rows.select(["user", "bytes", column, less]).drop_null()):
        return None
    bits = (np.asarray(rows[column]) - np.asarray(rows[less])) / math.log(2)
    users = rows["user"].to_pylist()
    return Difference(len(rows), len(set(users)), *ratio_by_user(users, bits, np.asarray(rows["bytes"]), seed))


def _ending(rows: pa.Table, seed: int) -> Ending:
    last = np.asarray(rows["ended"])
    if last.all() or not last.any():
        return Ending(len(rows), int(last.sum()), None, None)
    people, person = np.unique(rows["user"].to_pylist(), return_inverse=True)
    _, rank = np.unique(-np.asarray(rows["ending_nats"]), return_inverse=True)

    def auc(weights: np.ndarray) -> float:
        ends, others = np.bincount(rank, weights * last), np.bincount(rank, weights * ~last)
        pairs = ends.sum() * others.sum()
        return float(ends @ (np.cumsum(others) - others / 2) / pairs) if pairs else math.nan

    generator, size = np.random.default_rng(abs(seed)), len(people)
    draws = [auc(np.bincount(generator.integers(size, size=size), minlength=size)[person]) for _ in range(RESAMPLES)]
    return Ending(len(rows), int(last.sum()), auc(np.ones(len(rows))), np.nanquantile(draws, [0.025, 0.975]).tolist())
