"""The chiron release: its source archive, its splits and its card."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nextturn_assets.engine.cache import Check, Entry, Record
from nextturn_assets.engine.files import FileState, digest_of
from nextturn_assets.engine.promises import run_checks
from nextturn_assets.engine.tables import as_integers, read_shard
from nextturn_assets.engine.work import Work, scratch_work
from nextturn_assets.recipes.chiron import utterances
from nextturn_assets.recipes.chiron.checks import Checker, facts_of
from nextturn_assets.recipes.chiron.promises import PROMISES
from nextturn_assets.recipes.chiron.shares import SPLITS
from nextturn_assets.recipes.chiron.threads import link
from nextturn_assets.release import assembly, card
from nextturn_assets.release.charts import histogram
from nextturn_assets.release.jsonl import rows_in, write_lines
from nextturn_assets.release.manifest import RAW, Manifest, Release, Step
from nextturn_assets.settings import PUBLIC_SALT, SAMPLE, WINNING_ARGS
from nextturn_assets.sources.raw import raw_files

ORDER = SPLITS[::-1]
"""train comes first, because `datasets` takes the columns from the first split."""
INTRODUCTION = (
    "Each row is one forum user: `observations` are their earlier comments, and each of `predictions` is a thread "
    "with the comment that they wrote next. Splits are by user. Show a model one question at a time, because a later "
    "question can contain an earlier answer."
)
PRIVACY = (
    "The splits are pseudonymous, not anonymous: comment ids are kept for tracing, and people name each other in "
    "prose. `raw/` holds real user names and is not uploaded unless asked for."
)
CHANGES = (
    "Three HTML entities were decoded, names in mentions, profile links and removal notices were replaced, a "
    "moderators' footer was cut from posts, and comments were arranged by user as observations and tasks."
)


def run(work: Work, **settings: Any) -> None:
    raw = work.inputs["chiron_raw_source"]
    source = assembly.origin_of(raw)
    private = [key for key in ("salt", "extra_bots", "not_bots") if settings[key] not in (PUBLIC_SALT, ())]
    withheld = {key: f"withheld:{digest_of(settings[key])[:6]}" for key in private}
    public = assembly.public_settings(settings, source=source.name, **withheld)
    users, texts = (
        {split: work.input(f"chiron_{split}", kind).read() for split in ORDER} for kind in ("user_facts", "text_facts")
    )
    corpus = work.input("chiron_comments").mapped()
    work.record.columns = work.inputs["chiron_train"].record.columns

    everyone = pa.concat_tables(users.values())
    counts = {
        name: as_integers(everyone[f"n_{name}"]) for name in ("observations", "predictions", "held_out_predictions")
    }
    totals = {name: int(sizes.sum()) for name, sizes in counts.items()}
    comments, chosen, planned, train = (
        assembly.step_of(work, f"chiron_{stage}") for stage in ("comments", "users", "user_splits", "train")
    )
    funnel = [
        comments,
        Step(chosen.stage, comments.kept - sum(chosen.dropped.values()), chosen.dropped),
        planned,
        Step(train.stage, sum(totals.values()), train.dropped),
    ]
    splits, shards = assembly.name_shards({split: (f"qa/{split}", work.input(f"chiron_{split}")) for split in ORDER})
    manifest = Manifest(
        dataset="chiron",
        source=source,
        license="other",
        notice=f"{_terms(source.name)} {CHANGES}",
        settings=public,
        libraries=assembly.libraries_of(work),
        rows_in=work.inputs["chiron_utterances"].record.rows,
        funnel=funnel,
        splits=splits,
        totals=totals,
        remarks=[PRIVACY],
    )
    files: dict[str, Any] = shards | {RAW + name.replace("../", ""): path for name, path in raw_files(raw).items()}
    if settings["jsonl"]:
        files |= {f"qa_jsonl/{split}.jsonl": partial(_jsonl, work.input(f"chiron_{split}").paths) for split in ORDER}
    charts = [
        assembly.funnel_chart(manifest, "Utterances"),
        histogram("lengths", "Users by comments in their history", {"users": np.sum(list(counts.values()), axis=0)}),
    ]
    promises = PROMISES if settings["withhold_answers"] else PROMISES[:-1]
    text = card.render(manifest, shards, {"default": {split: split for split in ORDER}}, INTRODUCTION, promises, charts)
    assembly.assemble(
        work, manifest, text, files, charts, partial(run_checks, PROMISES, Checker(users, texts, public, corpus))
    )


def check(release: Release) -> list[Check]:
    facts = {split: [facts_of(split, read_shard(file)) for file in release.files(split)] for split in ORDER}
    users, texts = (
        {split: pa.concat_tables(shard[kind] for shard in facts[split]) for split in ORDER}
        for kind in ("user_facts", "text_facts")
    )
    return run_checks(PROMISES, Checker(users, texts, release.manifest.settings, _corpus(release)))


def _corpus(release: Release) -> pa.Table | None:
    """Reads raw/ again with the build's own stage, in a scratch folder."""
    if not (release.folder / RAW).exists():
        return None
    names = [name for name in release.manifest.sha256 if name.startswith(RAW)]
    raw = Entry(release.folder, Record(recipe={}, outside={name: FileState(name, "", (0, 0, 0, 0)) for name in names}))
    with scratch_work({"chiron_raw_source": raw}) as work:
        utterances.run(work, format=release.manifest.settings["format"])
        return link(work.output(), work.output("titles").read()["thread"])[0]


def _jsonl(shards: tuple[Path, ...], path: Path) -> None:
    with path.open("wb") as stream:
        write_lines(stream, rows_in(shards))


def _terms(source: str) -> str:
    if source == SAMPLE:
        return "Made from nextturn's invented sample, which no real person wrote."
    if source == WINNING_ARGS:
        return (
            "Made from ConvoKit's [Winning Arguments corpus](https://convokit.cornell.edu/documentation/winning.html) "
            "(Tan, Niculae, Danescu-Niculescu-Mizil and Lee, 2016), which holds comments from r/changemyview. "
            "That corpus's terms and Reddit's terms apply."
        )
    return (
        f"Made from {card.literal(source)}, whose licence nextturn does not know. Its own terms apply, and so do "
        "Reddit's terms to whatever came from Reddit."
    )
