"""Token counts and the quick ways to resolve a tokenizer, against transformers."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextturn_assets import NextturnError
from nextturn_assets.engine.files import FileState
from nextturn_assets.engine.work import scratch_work
from nextturn_assets.steps.plain_tokenizers import resolve_plainly
from nextturn_assets.steps.tokenizer import local_tokenizer, tokenizer
from nextturn_assets.steps.tokens import GPT2_SPLITTER, TESTED_SPLITTERS, count_tokens, fast_tokenizer
from nextturn_assets_tests.steps.test_text import texts
from nextturn_assets_tests.support import SAMPLE_TOKENIZER, SMALL_MODEL

SAVED = json.loads((SAMPLE_TOKENIZER / "tokenizer.json").read_text("utf-8"))
FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
END = {"content": "<|endoftext|>", **FLAGS}
ADDED = {str(it["id"]): {key: it[key] for key in it if key != "id"} for it in SAVED["added_tokens"]}
DIGITS = {"type": "Digits", "individual_digits": True}


def split_by(*steps):
    return {"type": "Sequence", "pretokenizers": [step | {"trim_offsets": True} for step in steps]}


def variant(folder, config=(), family=None, special=None, **changes):
    shutil.copytree(SAMPLE_TOKENIZER, folder)
    own = json.loads((folder / "tokenizer_config.json").read_text("utf-8")) | dict(config)
    files = {
        "tokenizer.json": SAVED | changes,
        "tokenizer_config.json": {key: value for key, value in own.items() if value is not None},
        "config.json": family and {"model_type": family},
        "special_tokens_map.json": special,
    }
    for name, content in files.items():
        if content:
            (folder / name).write_text(json.dumps(content))
    return folder


def resolved(source, destination):
    local = {name: FileState.of(path, str(path)) for name, path in local_tokenizer(str(source), source).items()}
    with scratch_work() as work:
        tokenizer.run(work, tokenizer=str(source), local=local)
        return Path(shutil.copytree(work.folder, tempfile.mkdtemp(dir=destination), dirs_exist_ok=True))


def assert_counts_equal_those_of_transformers(source, scratch, examples=25):
    from transformers import AutoTokenizer

    folder, authority = resolved(source, scratch), AutoTokenizer.from_pretrained(source)

    @settings(max_examples=examples)
    @given(st.lists(texts, max_size=10))
    def check(batch):
        batch = [*batch, "In 1234, I'll  <|endoftext|> a<|im_end|>b 12 "]
        expected = [len(ids) for ids in authority(batch, add_special_tokens=False)["input_ids"]]
        assert count_tokens(folder, batch).tolist() == expected

    check()
    return folder


LIMIT = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
PLAIN = {
    **{f"splitter {n}": {"pre_tokenizer": split_by(*it), "truncation": LIMIT} for n, it in enumerate(TESTED_SPLITTERS)},
    **{family: {"family": family} for family in ("gpt2", "llama", "qwen3")},
    "as Llama 3": {
        "family": "llama",
        "config": {"tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": ADDED},
        "special": {"bos_token": END, "eos_token": END},
    },
    "a map with other flags": {"special": {"eos_token": END | {"lstrip": True, "rstrip": True}}},
    "as GPT-2": {"family": "gpt2", "config": {"tokenizer_class": None, "eos_token": None}},
    "as SmolLM2": {
        "family": "llama",
        "config": {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": False, "added_tokens_decoder": ADDED},
        "special": {"additional_special_tokens": ["<|endoftext|>"], "eos_token": END},
        "pre_tokenizer": split_by(DIGITS, GPT2_SPLITTER),
        "normalizer": {"type": "Lowercase"},
    },
}


@pytest.mark.parametrize("name", PLAIN)
def test_common_tokenizers_are_resolved_and_counted_without_transformers(tmp_path, name):
    assert resolve_plainly(folder := variant(tmp_path / "tokenizer", **PLAIN[name]))
    assert fast_tokenizer(assert_counts_equal_those_of_transformers(folder, tmp_path))


@pytest.mark.parametrize(
    "changes",
    [
        {"normalizer": {"type": "Lowercase"}},
        {"config": {"split_special_tokens": True}},
        {"config": {"pad_token": "1234"}},
        {"special": {"pad_token": {"content": "1234"}}},
        {"config": {"extra_special_tokens": ["'ll"]}},
        {"config": {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}},
        {"config": {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": {}}},
    ],
)
def test_other_tokenizers_are_resolved_by_transformers(tmp_path, changes):
    folder = variant(tmp_path / "tokenizer", **changes)
    assert not resolve_plainly(folder)
    assert_counts_equal_those_of_transformers(folder, tmp_path)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["openai-community/gpt2", SMALL_MODEL, "google-t5/t5-small"])
def test_counts_of_public_tokenizers(tmp_path, downloaded, name):
    source = Path(downloaded(name, "vocab.json", "merges.txt", "special_tokens_map.json"))
    assert bool(resolve_plainly(source)) == ("t5" not in name)
    assert_counts_equal_those_of_transformers(source, tmp_path, examples=100)


def test_remote_code_is_not_run(tmp_path):
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    (variant(tmp_path / "tokenizer", config) / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(NextturnError, match="remote code"):
        resolved(tmp_path / "tokenizer", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_tokenizer_that_loads_in_the_background_counts_alike_and_names_its_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("nextturn_assets.steps.tokenizer.LARGE_BYTES", 0)
    assert fast_tokenizer(assert_counts_equal_those_of_transformers(SAMPLE_TOKENIZER, tmp_path))
    damaged = variant(tmp_path / "tokenizer", model=SAVED["model"] | {"merges": [["no such", "tokens"]]})
    with pytest.raises(NextturnError, match="Cannot load the `tokenizer`"):
        count_tokens(resolved(damaged, tmp_path), ["Why?"])
