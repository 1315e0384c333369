"""Loss and generation with real models."""

import math

import pytest

from benchmarks.scoring import lm_eval_nats
from nextturn_assets import NextturnError
from nextturn_assets.evaluation import generation
from nextturn_assets.evaluation.loss import validation_loss
from nextturn_assets.evaluation.model import load_model
from nextturn_assets.evaluation.tasks import tasks_of
from nextturn_assets_tests.support import SAMPLE_TOKENIZER, SMALL_MODEL, json_lines

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def small_model(downloaded):
    return downloaded(SMALL_MODEL, "model.safetensors", "generation_config.json")


def random_model(folder, family, *, adds_bos=False, **sizes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    options = {"bos_token": "<|endoftext|>", "add_bos_token": True} if adds_bos else {}
    tokenizer = AutoTokenizer.from_pretrained(SAMPLE_TOKENIZER, **options)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    shape |= {"intermediate_size": 32, "initializer_range": 0.5, "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(
        AutoConfig.for_model(family, vocab_size=len(tokenizer), **shape | sizes)
    ).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return load_model(str(folder), "float32", "cpu")


def plain_nats(model, tokens, scored):
    import torch

    with torch.no_grad():
        logits = model.network(torch.tensor([tokens])).logits[0, :-1]
    return torch.nn.functional.cross_entropy(logits[-scored:], torch.tensor(tokens[-scored:]), reduction="sum").item()


@pytest.mark.parametrize(
    ("family", "options", "eos", "quotas"),
    [
        ("llama", {"adds_bos": True}, False, None),
        ("gpt2", {}, True, None),
        ("llama", {}, False, {}),
        ("mistral", {"sliding_window": 64}, False, None),
        ("mamba", {}, False, {}),
    ],
)
def test_loss_equals_a_plain_forward_pass(bench, family, options, eos, quotas):
    bench.set("followups", **{} if quotas is None else {"fewshot.quotas": quotas}).build("followups")
    model = random_model(bench.folder / "model", family, **options)
    for limit in (1, 9):
        report = validation_loss(bench.release("followups"), model, eos=eos, limit=limit)
        rows, document, target, target_tokens = bench.rows("followups", "validation")[:limit], 0, 0, 0
        for row in rows:
            tokens, own = (
                model.tokenizer.encode(it, add_special_tokens=False) + [0] * eos
                for it in (row["text"], " " + row["target"])
            )
            assert tokens[-len(own) :] == own
            document += plain_nats(model, [0, *tokens], len(tokens))
            target += plain_nats(model, [0] * options.get("adds_bos", 0) + tokens, len(own))
            target_tokens += len(own)
        assert (report["document"]["nats"], report["target"]["nats"]) == pytest.approx((document, target), rel=1e-4)
        assert report["document"]["tokens"] == sum(row["text_tokens"] + eos for row in rows)
        assert report["target"]["perplexity"] == pytest.approx(math.exp(target / target_tokens), rel=1e-3)
        size = sum(len(row["text"].encode()) for row in rows)
        assert report["document"]["bits_per_byte"] == pytest.approx(document / math.log(2) / size, rel=1e-4)
        assert sum(turn["nats"] for turn in report["target"]["by_turn"].values()) == pytest.approx(target, rel=1e-4)


def test_a_short_context_is_an_error(sample, tmp_path):
    model = random_model(tmp_path, "gpt2", max_position_embeddings=300)
    with pytest.raises(NextturnError, match=r"but the context of .* is 300"):
        validation_loss(sample.release("followups"), model)
    with pytest.raises(NextturnError, match="--max-tokens"):
        next(
            generation.local_answers(
                model, tasks_of(sample.release("chiron"), "val"), generation.Sampling(9, 0, False), 1, 0
            )
        )


def test_batches_and_resuming_change_no_answer(sample, tmp_path):
    model, tasks = random_model(tmp_path, "llama"), list(tasks_of(sample.release("followups"), "validation"))[:4]
    for temperature in (0, 1):
        sampling = generation.Sampling(6, temperature, False)
        together = list(generation.local_answers(model, tasks, sampling, 4, 0))
        assert len({output for _, output in together}) > 1
        assert together[2:] == list(generation.local_answers(model, tasks[2:], sampling, 1, 0))


def test_loss_equals_lm_eval(sample, small_model):
    report = sample.json("loss", "--model", small_model, "--limit", 3, "--device", "cpu")
    for part in ("document", "target"):
        expected = lm_eval_nats(sample.release("followups").folder, small_model, part, 3, 1)
        assert report[part]["nats"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("dataset", "options"), [("followups", ["--no-chat"]), ("chiron", ["--max-tokens", 200])])
def test_generate_then_score(sample, small_model, tmp_path, dataset, options):
    file = tmp_path / "answers.jsonl"
    for limit in (1, 2):
        sample.cli(
            "generate", dataset, "--model", small_model, "--max-new-tokens", 24, "--limit", limit, "-o", file, *options
        )
    outputs = [answer["output"] for answer in json_lines(file.read_text("utf-8"))]
    assert len(outputs) == 2 and all(output and "\nAssistant:" not in output for output in outputs)
    report = sample.json("score", dataset, file)
    assert report["missing"] == report["tasks"] - 2 and 0 < report["rouge_l_f1"] < 1
