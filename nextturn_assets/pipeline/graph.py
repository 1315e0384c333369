"""The stages of both datasets. Everything else, Dagster's assets included, is derived from this list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nextturn_assets.engine.promises import Promise
from nextturn_assets.errors import unknown
from nextturn_assets.recipes.chiron import promises as chiron_promises
from nextturn_assets.recipes.followups import promises as followups_promises
from nextturn_assets.release.manifest import LICENCE_NOTICE
from nextturn_assets.settings import DATASETS, Chiron, Followups, Project
from nextturn_assets.sources.location import local_source, local_tokenizer


@dataclass(frozen=True)
class Stage:
    dataset: str
    name: str
    function: str
    """`module:function` within the package. It is imported only when the stage runs."""
    description: str
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """The keys of the dataset's settings that the function receives. It can read no others."""
    libraries: tuple[str, ...] = ()
    local: Callable[[Project], dict[str, Path] | None] | None = None
    """Finds the user's own files that it reads."""
    promises: tuple[Promise, ...] = ()

    @property
    def module(self) -> str:
        return "nextturn_assets." + self.function.partition(":")[0]

    @property
    def is_source(self) -> bool:
        return self.name.endswith("raw_source")

    @property
    def is_release(self) -> bool:
        """A release's card reports on every stage before it, so it receives them all."""
        return self.name.endswith("_release")


_followups, _chiron = partial(Stage, "followups"), partial(Stage, "chiron")
_TOKENIZERS = ("transformers", "tokenizers", "fastokens")
_READERS = ("pyarrow", "msgspec")

_STAGES = (
    # First, because loading it keeps one core busy while Dagster starts on another.
    _followups(
        "tokenizer",
        "steps.tokenizer:run",
        "One row is a file of the tokenizer, as transformers resolves it.",
        settings=("tokenizer",),
        libraries=_TOKENIZERS,
        local=local_tokenizer,
    ),
    _followups(
        "raw_source",
        "sources.raw:run",
        "One row is a file of the chat source.",
        settings=("source",),
        local=partial(local_source, dataset="followups"),
    ),
    _followups(
        "conversations",
        "recipes.followups.conversations:run",
        "One row is a conversation that has a follow-up and no other language's label.",
        inputs=("raw_source",),
        settings=("format", "language"),
        libraries=(*_READERS, "babel"),
    ),
    _followups(
        "english_rows",
        "recipes.followups.english:run",
        "One row is a conversation that langid finds to be in the language, ended at its target.",
        inputs=("conversations",),
        settings=("language",),
        libraries=("langid",),
    ),
    _followups(
        "dedup_groups",
        "recipes.followups.dedup:run",
        "One row is a group of duplicates, with the position of the conversation that represents it.",
        inputs=("english_rows",),
        settings=("seed",),
    ),
    _followups(
        "token_counts",
        "recipes.followups.token_counts:run",
        "One row is a group's representative, with its lengths in tokens.",
        inputs=("dedup_groups", "english_rows", "tokenizer"),
        libraries=_TOKENIZERS,
    ),
    _followups(
        "eligible_rows",
        "recipes.followups.caps:run",
        "One row is a representative within the token caps.",
        inputs=("token_counts",),
        settings=("max_prompt_tokens", "max_target_tokens", "max_text_tokens"),
    ),
    _followups(
        "fewshot_demonstrations",
        "recipes.followups.demonstrations:run",
        "One row is a demonstration, shown before every validation query.",
        inputs=("eligible_rows", "english_rows", "tokenizer"),
        settings=("seed", "fewshot"),
        libraries=_TOKENIZERS,
    ),
    _followups(
        "source_examples",
        "recipes.followups.examples:run",
        "One row is an eligible conversation that no demonstration shows, in seeded order.",
        inputs=("eligible_rows", "english_rows", "fewshot_demonstrations"),
        settings=("seed",),
    ),
    _followups(
        "validation_prefix",
        "recipes.followups.prefix:run",
        "One row is a source example within the validation token budget.",
        inputs=("source_examples",),
        settings=("validation_tokens",),
    ),
    _followups(
        "validation",
        "recipes.followups.five_shot:validation",
        "One row is a validation document: the instruction, the demonstrations, a conversation and its target.",
        inputs=("validation_prefix", "source_examples", "fewshot_demonstrations", "tokenizer"),
        libraries=_TOKENIZERS,
        promises=followups_promises.ROW_PROMISES,
    ),
    _followups(
        "finetuning",
        "recipes.followups.five_shot:finetuning",
        "One row is a training document that shows no validation answer. Empty unless `finetuning` is on.",
        inputs=("validation_prefix", "source_examples", "fewshot_demonstrations", "tokenizer"),
        settings=("finetuning",),
        libraries=_TOKENIZERS,
    ),
    _followups(
        "followups_release",
        "recipes.followups.release:run",
        "The release folder: splits, card, manifest and lm-eval tasks.",
        inputs=("raw_source", "validation", "finetuning"),
        settings=Followups.__struct_fields__,
        libraries=("pyarrow", "nextturn"),
        promises=(*followups_promises.PROMISES, LICENCE_NOTICE),
    ),
    _followups(
        "followups_audit",
        "evaluation.audit_stage:run",
        "One row is an overlap between a validation target and text that is trained on or shown with it.",
        inputs=("followups_release",),
    ),
    _chiron(
        "chiron_raw_source",
        "sources.raw:run",
        "One row is a file of the forum source.",
        settings=("source",),
        local=partial(local_source, dataset="chiron"),
    ),
    _chiron(
        "chiron_utterances",
        "recipes.chiron.utterances:run",
        "One row is a post or comment, with its text cleaned.",
        inputs=("chiron_raw_source",),
        settings=("format",),
        libraries=(*_READERS, "python-dateutil"),
    ),
    _chiron(
        "chiron_comments",
        "recipes.chiron.comments:run",
        "One row is an utterance linked to its parent and thread. `counts` marks its author's comments.",
        inputs=("chiron_utterances",),
        settings=("extra_bots", "not_bots"),
    ),
    _chiron(
        "chiron_users",
        "recipes.chiron.users:run",
        "One row is a user with enough comments, in hash order.",
        inputs=("chiron_comments",),
        settings=("seed", "salt", "min_comments", "max_users"),
    ),
    _chiron(
        "chiron_user_splits",
        "recipes.chiron.histories:run",
        "One row is a comment in a user's history, with the user's split and the comment's role.",
        inputs=("chiron_users", "chiron_comments"),
        settings=(
            *("seed", "max_comments_per_user", "val_ratio", "test_ratio", "observation_ratio", "prediction_ratio"),
            *("min_predictions", "min_held_out_predictions"),
        ),
    ),
    _chiron(
        "chiron_tasks",
        "recipes.chiron.writing:run",
        "One row is a comment written as an observation, or as a question with its answer.",
        inputs=("chiron_user_splits", "chiron_comments", "chiron_utterances"),
        settings=("max_context_comments", "withhold_answers"),
    ),
    *(
        _chiron(
            f"chiron_{split}",
            f"recipes.chiron.splits:{split}",
            f"One row is a {split} user, with their observations and tasks.",
            inputs=("chiron_tasks", "chiron_user_splits", "chiron_comments"),
            settings=("min_predictions", "compression"),
            libraries=("pyarrow",),
        )
        for split in ("train", "val", "test")
    ),
    _chiron(
        "chiron_release",
        "recipes.chiron.release:run",
        "The release folder: source archive, splits, card and manifest.",
        inputs=("chiron_raw_source", "chiron_train", "chiron_val", "chiron_test"),
        settings=Chiron.__struct_fields__,
        libraries=("nextturn",),
        promises=(*chiron_promises.PROMISES, LICENCE_NOTICE),
    ),
    _chiron(
        "chiron_audit",
        "evaluation.audit_stage:run",
        "One row is an overlap between an answer and text that is trained on or shown with it.",
        inputs=("chiron_release",),
    ),
)
STAGES = {stage.name: stage for stage in _STAGES}


def with_upstream(names: Iterable[str]) -> list[Stage]:
    """The named assets and all that they need, in build order. A dataset's name stands for its release."""
    needed = {f"{name}_release" if name in DATASETS else name for name in names}
    for name in sorted(needed - STAGES.keys()):
        raise unknown("dataset or asset", name, [*DATASETS, *STAGES])
    for stage in reversed(_STAGES):
        if stage.name in needed:
            needed.update(stage.inputs)
    return [stage for stage in _STAGES if stage.name in needed]


def source_of(dataset: str) -> Stage:
    return next(stage for stage in _STAGES if stage.dataset == dataset and stage.is_source)
