"""Projects to test with, and the inputs that they read."""

import csv
import json
import subprocess
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchmarks import layouts
from nextturn_assets import NextturnError
from nextturn_assets.cli.building import SAMPLE_SETTINGS
from nextturn_assets.cli.template import settings_text
from nextturn_assets.engine.cache import Cache
from nextturn_assets.engine.workers import THIS_PROCESS
from nextturn_assets.pipeline import builder
from nextturn_assets.pipeline.graph import with_upstream
from nextturn_assets.pipeline.messages import Outcome
from nextturn_assets.pipeline.plan import Plan
from nextturn_assets.pipeline.why import Ledgers
from nextturn_assets.release.shelf import Shelf
from nextturn_assets.settings import SAMPLE_FOLDER, load_project, project_of

ROOT = Path(__file__).resolve().parent.parent
SAMPLE_CSV = SAMPLE_FOLDER / "conversations.csv"
SAMPLE_TOKENIZER = SAMPLE_FOLDER / "tokenizer"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_CHIRON = {"max_users": 10_000, "max_comments_per_user": 80, "val_ratio": 0.05, "test_ratio": 0.05}


def run(*command, ok=True, timeout=900, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert (done.returncode == 0) == ok, done.stdout[-2000:] + done.stderr[-4000:]
    return done


class Bench:
    """A project that starts with the sample's settings."""

    def __init__(self, folder):
        self.folder, self.data, self.overrides = folder, folder / "data", dict(SAMPLE_SETTINGS)
        folder.mkdir(parents=True, exist_ok=True)
        self.set()

    def set(self, dataset=None, **values):
        for key, value in values.items():
            self.overrides[f"{dataset}.{key}" if dataset else key] = str(value) if isinstance(value, Path) else value
        settings = project_of({}, self.overrides, self.folder).settings
        (self.folder / "nextturn.toml").write_text(settings_text(settings), encoding="utf-8")
        return self

    @property
    def project(self):
        return load_project(self.folder / "nextturn.toml")

    def build(self, *targets):
        """The builder alone, in this process, which takes a fraction of a Dagster run's time."""
        plan, messages = Plan(self.project), []
        builder.build(plan, with_upstream(targets), THIS_PROCESS, messages.append)
        outcomes = [message for message in messages if isinstance(message, Outcome)]
        for outcome in outcomes:
            if outcome.error:
                raise NextturnError(outcome.error)
            plan.cache.make_current(outcome.stage, plan.entries[outcome.stage])
        return [outcome.stage for outcome in outcomes if outcome.computed]

    def refusal(self, *targets):
        with pytest.raises(NextturnError) as caught:
            self.build(*targets)
        assert "Traceback" not in str(caught.value), str(caught.value)
        return str(caught.value)

    def cli(self, *arguments, **options):
        done = run("nextturn", *arguments, cwd=self.folder, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def release(self, dataset):
        return Shelf(self.data, dataset).open()

    def rows(self, dataset, split):
        return [row for file in self.release(dataset).files(split) for row in pq.read_table(file).to_pylist()]

    def splits(self, dataset, without=("source_name",)):
        return {
            split: [{key: row[key] for key in row if key not in without} for row in self.rows(dataset, split)]
            for split in self.release(dataset).manifest.splits
        }

    def why(self, dataset, id):
        return Ledgers(Cache(self.data), dataset).why(id)

    def use(self, dataset, name, records, **settings):
        layouts.write_records(self.folder / name, records)
        return self.set(dataset, source=name, **settings)


def sample_chats():
    with SAMPLE_CSV.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def sample_forum():
    forum = SAMPLE_FOLDER / "forum"
    titles = {key: meta["op-title"] for key, meta in json.loads((forum / "conversations.json").read_text()).items()}
    return json_lines((forum / "utterances.jsonl").read_text()), titles


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def comment(id, parent, author, time, text=None, **more):
    return {"id": id, "parent": parent, "author": author, "time": time, "text": text or f"Comment {id}.", **more}


def crowd(users=3):
    """A post with just enough commenters for three splits."""
    replies = [comment(f"c{user}x{n}", "post", f"user{user}", n) for user in range(users) for n in range(5)]
    return [comment("post", None, "poster", 0, title="A title"), *replies]


def eventually(condition, seconds=120, every=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(every)
    return result
