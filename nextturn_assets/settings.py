"""Typed, frozen settings. The datasets' constants stand here and nowhere else."""

import os
import tomllib
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, field

from nextturn_assets.errors import NextturnError, unknown
from nextturn_assets.labels import language_code, plain_name

DATASETS = ("followups", "chiron")
SAMPLE = "sample"
SAMPLE_FOLDER = Path(__file__).with_name("sample")
COMMUNITY_ALIGNMENT = "facebook/community-alignment-dataset"
PINNED_CHATS = f"hf://datasets/{COMMUNITY_ALIGNMENT}@97343c7f6399fcbea430ed0f37c1768281a78d56/community_alignment.csv"
PINNED_TOKENIZER = (
    "marin-community/isoflop-1ep20-d2304-L23-B128-dclm-default-4e21eb@c932b4da5f56c721082e1a678ecfb8c0f4e9d4c7"
)
WINNING_ARGS = "convokit://winning-args-corpus"
PUBLIC_SALT = "nextturn"
OVERRIDES_VARIABLE = "NEXTTURN_OVERRIDES"
"""Carries the `--set` options of `nextturn ui` to Dagster's processes."""

Positive = Annotated[int, Meta(ge=1, le=10**15)]
Count = Annotated[int, Meta(ge=0, le=10**15)]
Ratio = Annotated[float, Meta(gt=0, lt=1)]
Text = Annotated[str, Meta(min_length=1)]
Cron = Annotated[str, Meta(pattern=r"^(@[a-z]+|\S+( \S+){4})$")]


def _about(description: str) -> Meta:
    return Meta(description=description)


Source = Annotated[Text, _about('A file, folder, glob, URL, hf://datasets/… path, or "sample"')]
Follow = Annotated[Text | None, _about("The Hub branch along which the schedule may move the source's revision")]
Format = Annotated[Text, _about('The source\'s format; "auto" recognises it from the field names')]
Seed = Annotated[int, _about("Seeds every choice and order")]


class Fewshot(msgspec.Struct, frozen=True):
    quotas: Annotated[
        dict[Annotated[int, Meta(ge=2)], Count], _about("Demonstrations for each target turn; {} means zero-shot")
    ] = field(default_factory=lambda: {2: 2, 3: 2, 4: 1})
    min_target_words: Annotated[Count, _about("Shortest target of a demonstration")] = 30
    max_target_words: Annotated[Positive, _about("Longest target of a demonstration")] = 200
    max_tokens: Annotated[Positive, _about("Cap on a demonstration's prompt and target together")] = 256

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "quotas", dict(sorted(self.quotas.items())))
        if self.min_target_words > self.max_target_words:
            raise ValueError("min_target_words is above max_target_words")


class Followups(msgspec.Struct, frozen=True):
    source: Source = PINNED_CHATS
    follow: Follow = None
    format: Format = "auto"
    tokenizer: Annotated[Text, _about('A Hub id with an optional @revision, a folder, or "sample"')] = PINNED_TOKENIZER
    language: Annotated[Text, _about("The language to keep")] = "en"
    seed: Seed = 42
    max_prompt_tokens: Annotated[Positive, _about("Cap on a row's prompt")] = 400
    max_target_tokens: Annotated[Positive, _about("Cap on a row's target")] = 256
    max_text_tokens: Annotated[Positive, _about("Cap on instruction, prompt and target together")] = 2048
    validation_tokens: Annotated[Positive, _about("Token budget of the validation split")] = 650_000
    finetuning: Annotated[bool, _about("Also release the rows beyond the budget, for training")] = False
    fewshot: Fewshot = field(default_factory=Fewshot)

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "language", language_code(self.language))
        _check_follow(self.source, self.follow)


class Chiron(msgspec.Struct, frozen=True):
    source: Annotated[Text, _about('convokit://NAME, or any location that followups takes, or "sample"')] = WINNING_ARGS
    follow: Follow = None
    format: Format = "auto"
    seed: Seed = 42
    salt: Annotated[str, _about("Mixed into user hashes; a secret one stops look-ups by name")] = PUBLIC_SALT
    min_comments: Annotated[Positive, _about("Comments that a user needs")] = 5
    max_users: Annotated[int, Meta(ge=3), _about("Users to keep")] = 10_000
    max_comments_per_user: Annotated[Count, _about("Comments to keep for each user; 0 keeps all")] = 80
    extra_bots: Annotated[tuple[str, ...], _about("More accounts to treat as bots")] = ()
    not_bots: Annotated[tuple[str, ...], _about("People whose names look like a bot's")] = ()
    val_ratio: Annotated[Ratio, _about("Share of users in val")] = 0.05
    test_ratio: Annotated[Ratio, _about("Share of users in test")] = 0.05
    observation_ratio: Annotated[Ratio, _about("Share of a history that is shown")] = 0.70
    prediction_ratio: Annotated[Ratio, _about("Share of a history to predict; the rest is held out")] = 0.20
    min_predictions: Annotated[Positive, _about("Fewest predictions for each user")] = 1
    min_held_out_predictions: Annotated[Positive, _about("Fewest held-out predictions for each user")] = 1
    max_context_comments: Annotated[Positive, _about("Longest reply path in a question")] = 50
    withhold_answers: Annotated[bool, _about("Keep evaluation answers and their quotations out of train")] = True
    compression: Annotated[Literal["zstd", "snappy", "gzip", "none"], _about("Parquet compression")] = "zstd"
    jsonl: Annotated[bool, _about("Also release the splits as JSONL")] = False

    def __post_init__(self) -> None:
        _check_follow(self.source, self.follow)
        if exact(self.val_ratio) + exact(self.test_ratio) >= 1:
            raise ValueError("val_ratio and test_ratio leave no users for train")
        if exact(self.observation_ratio) + exact(self.prediction_ratio) > 1:
            raise ValueError("observation_ratio and prediction_ratio add up to more than 1")
        shortest = min(self.min_comments, self.max_comments_per_user or self.min_comments)
        if shortest <= self.min_predictions + self.min_held_out_predictions:
            raise ValueError(
                "min_comments and max_comments_per_user must exceed min_predictions + min_held_out_predictions"
            )


class Settings(msgspec.Struct, frozen=True):
    data_dir: Annotated[Text, _about("Where releases, the stage cache and run history go")] = "data"
    scheduler: Annotated[Text | None, _about("A Dask scheduler's address; unset means this machine")] = None
    workers: Annotated[Positive | None, _about("Local worker processes; unset means one a core, up to 8")] = None
    schedule: Annotated[Cron, _about("When the daemon looks upstream, as cron in UTC")] = "0 * * * *"
    followups: Followups = field(default_factory=Followups)
    chiron: Chiron = field(default_factory=Chiron)


class Project(msgspec.Struct, frozen=True):
    """Settings, with the folder that their paths are relative to."""

    settings: Settings
    folder: str

    def path(self, location: str) -> Path:
        return Path(self.folder) / Path(location).expanduser()

    @property
    def data_dir(self) -> Path:
        return self.path(self.settings.data_dir)

    def of(self, dataset: str) -> Followups | Chiron:
        if dataset not in DATASETS:
            raise unknown("dataset", dataset, DATASETS)
        return self.settings.followups if dataset == "followups" else self.settings.chiron


def exact(ratio: float) -> Fraction:
    """The ratio as it was typed, so that 0.7 + 0.2 + 0.1 is 1."""
    return Fraction(str(ratio))


def settings_file(config: str | os.PathLike[str] | None, *, must_exist: bool = True) -> Path:
    named = config or os.environ.get("NEXTTURN_CONFIG")
    file = Path(named or "nextturn.toml").expanduser().absolute()
    if named and must_exist and not file.is_file():
        raise NextturnError(f"The settings file {named} does not exist. `nextturn init` writes one.")
    return file


def load_project(config: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None) -> Project:
    """Read the settings file, if there is one, and apply overrides such as {"followups.seed": 7}."""
    file = settings_file(config)
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except UnicodeDecodeError:
        raise NextturnError(f"{file.name} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise NextturnError(f"{file.name} is not valid TOML: {error}") from None
    return project_of(table, overrides or {}, file.parent)


def project_of(table: dict[str, Any], overrides: Mapping[str, Any], folder: Path) -> Project:
    table = _checked(table, Settings)
    for dotted, value in overrides.items():
        _override(table, dotted, os.fspath(value) if isinstance(value, os.PathLike) else value)
    try:
        return Project(msgspec.convert(table, Settings, strict=False, str_keys=False), str(folder))
    except msgspec.ValidationError as error:
        raise NextturnError(f"Impossible setting: {str(error).replace('`$.', '`')}") from None


def section(kind: Any) -> dict[str, Any]:
    """The keys of a settings table with their types, or nothing for a plain value."""
    is_table = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    return {entry.name: entry.type for entry in msgspec.structs.fields(kind)} if is_table else {}


def _checked(table: Mapping[str, Any], kind: Any, prefix: str = "") -> dict[str, Any]:
    known, checked = section(kind), {}
    for key, value in table.items():
        name = plain_name(key)
        if name not in known:
            raise unknown("setting", prefix + key, (prefix + name for name in known))
        if name in checked:
            raise NextturnError(f"The setting {prefix + name} is given twice.")
        nested = section(known[name]) and isinstance(value, dict)
        checked[name] = _checked(value, known[name], f"{prefix}{name}.") if nested else value
    return checked


def _override(table: dict[str, Any], dotted: str, value: Any) -> None:
    kind: Any = Settings
    parent, prefix, name = {"": table}, "", ""
    for key in dotted.split("."):
        parent = parent.setdefault(name, {})
        if not section(kind) or not isinstance(parent, dict):
            raise NextturnError(f"Cannot set {dotted}: set {prefix.rstrip('.')} as a whole.")
        (name,) = _checked({key: None}, kind, prefix)
        kind, prefix = section(kind)[name], f"{prefix}{name}."
    if isinstance(value, str) and get_args(kind)[:1] not in ((str,), (Text | None,)):
        value = _typed(value)
    parent[name] = _checked(value, kind, prefix) if section(kind) and isinstance(value, dict) else value


def _typed(text: str) -> Any:
    """A command-line value: a TOML table or list if it looks like one. Numbers and flags are converted later."""
    if not text.lstrip().startswith(("{", "[")):
        return text.replace("_", "") if text.replace("_", "").isdigit() else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise NextturnError(f"{text} is not a TOML table or list: {error}") from None


def _check_follow(source: str, follow: str | None) -> None:
    if follow and not source.startswith("hf://"):
        raise ValueError("follow names a Hub branch, so it needs an hf:// source")
