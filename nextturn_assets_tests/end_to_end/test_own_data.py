"""`build(data=…)`, from a table in memory to a release."""

import datasets
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks import layouts
from nextturn_assets import build
from nextturn_assets.recipes.turns.recipe import SAMPLE_FILE
from nextturn_assets_tests.support import json_lines, sample_forum

CHATS = json_lines(SAMPLE_FILE.read_text("utf-8"))


def built(bench, data, *targets, **settings):
    return build(*targets, data=data, config=bench.folder / "nextturn.toml", settings=settings, progress=lambda _: None)


@pytest.mark.parametrize("kind", [list, pd.DataFrame, pa.Table.from_pylist, datasets.Dataset.from_list])
def test_chats_become_turns(bench, sample, kind):
    assert list(built(bench, kind(CHATS)).releases) == ["turns"]
    assert bench.splits("turns") == sample.splits("turns")
    assert built(bench, kind(CHATS)).computed == []


def test_a_forum_becomes_chiron_also_under_its_own_names(bench, sample):
    frame = pd.DataFrame(layouts.table_rows(*sample_forum()))
    assert list(built(bench, frame).releases) == ["chiron"]
    built(bench, frame.rename(columns={"author": "who"}), **{"chiron.fields.author": "who"})
    assert bench.splits("chiron") == sample.splits("chiron")
