"""The fast paths against their authorities."""

import json
import shutil
import sys
import unicodedata
from hashlib import sha256
from pathlib import Path

import langid
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from benchmarks.inputs import ENGLISH, FOREIGN
from nextturn_assets.engine.tables import is_blank
from nextturn_assets.recipes.followups.rendering import group_id
from nextturn_assets.steps import language
from nextturn_assets.steps.tokenizer import loads_as_saved
from nextturn_assets.steps.tokens import TESTED_SPLITTERS, count_tokens, fast_tokenizer
from nextturn_assets_tests.support import SAMPLE_TOKENIZER, SMALL_MODEL

AWKWARD = [
    " ",
    "\n",
    "\r\n",
    "\t",
    "'S",
    "'ll",
    "1234",
    "<|endoftext|>",
    "é",
    "世界",
    "😀",
    "\x00",
    "\x04",
    "\x85",
    "ﬁ",
    "İ",
]
texts = st.lists(st.sampled_from(ENGLISH[:200] + FOREIGN[:50]) | st.sampled_from(AWKWARD) | st.text(), max_size=8).map(
    "".join
)
CHARACTERS = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]


@given(st.lists(texts, max_size=40))
def test_languages_equal_langid(batch):
    assert language.detect_languages(pa.array(["cut", *batch])[1:]) == [langid.classify(text)[0] for text in batch]


@given(texts)
def test_language_scores_equal_langid(text):
    data, model = np.frombuffer(text.encode() * 2, np.uint8), language._model()
    scores = language._scores(model, data, np.array([0, len(data) // 2, len(data)]))
    expected = dict(langid.rank(text))
    assert scores[1] == pytest.approx([expected[name] for name in model.languages], rel=1e-5)


def test_the_premises_of_the_language_shortcuts():
    model = language._model()
    assert len(model.weights) < 10_000 and model.weights.max() <= 0 and model.priors.max() < 10
    moves = model.moves.reshape(-1, 256) >> 8
    assert not moves[:, 0xFF].any()


@given(st.lists(texts, max_size=5))
def test_close_language_contests_are_decided_exactly(batch):
    with pytest.MonkeyPatch.context() as patch:
        for margin in ("_ROUGH_TIE", "_TIE"):
            patch.setattr(language, margin, np.inf)
            assert language.detect_languages(pa.array(batch, pa.string())) == [langid.classify(it)[0] for it in batch]


def test_damaged_language_tables_are_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(language, "user_cache_path", lambda _: tmp_path)
    weights = language._model.__wrapped__().weights
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-5000])
    assert np.array_equal(language._model.__wrapped__().weights, weights)


def variant(folder, config=(), **changes):
    shutil.copytree(SAMPLE_TOKENIZER, folder)
    for name, change in (("tokenizer.json", changes), ("tokenizer_config.json", dict(config))):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text("utf-8")) | change))
    return folder


def assert_counts_equal(folder, authority):
    @given(st.lists(texts, min_size=1, max_size=10))
    def check(batch):
        expected = [len(ids) for ids in authority(batch, add_special_tokens=False)["input_ids"]]
        assert count_tokens(folder, batch).tolist() == expected

    check()


@pytest.mark.parametrize("steps", TESTED_SPLITTERS)
def test_fast_counts_equal_transformers(tmp_path, steps):
    splitter = {"type": "Sequence", "pretokenizers": [step | {"trim_offsets": True} for step in steps]}
    limit = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    folder = variant(tmp_path / "tokenizer", pre_tokenizer=splitter, truncation=limit)
    assert fast_tokenizer(folder) and loads_as_saved(folder)
    assert_counts_equal(folder, AutoTokenizer.from_pretrained(folder))


@pytest.mark.parametrize(
    "changes",
    [
        {"normalizer": {"type": "Lowercase"}},
        {"config": {"split_special_tokens": True}},
        {"config": {"pad_token": "1234"}},
        {"config": {"extra_special_tokens": ["'ll"]}},
        {"config": {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}},
    ],
)
def test_other_tokenizers_are_resolved_by_transformers(bench, changes):
    folder = variant(bench.folder / "tokenizer", **changes)
    assert not loads_as_saved(folder)
    bench.set("followups", tokenizer="tokenizer").build("tokenizer")
    assert_counts_equal((bench.data / "assets/tokenizer").resolve(), AutoTokenizer.from_pretrained(folder))


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_transformers_leaves_these_families_tokenizers_as_saved(tmp_path, family):
    folder = variant(tmp_path / "tokenizer")
    (folder / "config.json").write_text(json.dumps({"model_type": family}))
    assert loads_as_saved(folder)
    assert_counts_equal(folder, AutoTokenizer.from_pretrained(folder))


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["openai-community/gpt2", SMALL_MODEL, "google-t5/t5-small"])
def test_counts_of_public_tokenizers(bench, downloaded, name):
    source = Path(downloaded(name, "vocab.json", "merges.txt", "special_tokens_map.json"))
    bench.set("followups", tokenizer=source).build("tokenizer")
    assert_counts_equal((bench.data / "assets/tokenizer").resolve(), AutoTokenizer.from_pretrained(source))


def test_remote_code_is_not_run(bench):
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    folder = variant(bench.folder / "tokenizer", config)
    (folder / "own.py").write_text(f"open({str(bench.folder / 'ran')!r}, 'w')")
    assert "remote code" in bench.set("followups", tokenizer="tokenizer").refusal("tokenizer")
    assert not (bench.folder / "ran").exists()


def plain_group_id(text):
    return sha256(" ".join(unicodedata.normalize("NFKC", text).casefold().split()).encode()).hexdigest()


@given(texts)
def test_group_ids_follow_their_definition(text):
    assert group_id(text) == plain_group_id(text)


def test_every_character_folds_and_is_blank_as_in_python():
    assert group_id("A".join(CHARACTERS)) == plain_group_id("A".join(CHARACTERS))
    assert is_blank(pa.array([None, "", *CHARACTERS])).tolist() == [True, True, *map(str.isspace, CHARACTERS)]
