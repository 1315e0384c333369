"""Validation loss, of whole documents and of their targets, with the shared few-shot prefix computed once."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np

from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.intervals import ratio_by_user
from nextturn_assets.evaluation.model import Model
from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

_COLUMNS = ("conversation_id", "annotator_id", "target_turn", "prompt", "target", "text")
Tokens = list[int]


def validation_loss(
    release: Release,
    model: Model,
    *,
    parts: Sequence[str] = ("document", "target"),
    eos: bool = False,
    limit: int | None = None,
    batch_tokens: int | None = None,
    seed: int = 42,
    progress: Callable[[str], object] = lambda _: None,
) -> dict[str, Any]:
    """Each part follows lm-eval. A document is conditioned on one start token: BOS, or EOS if there is none. A target
    is conditioned on BOS only if the tokenizer adds it, and takes the space after `Human:` with it.
    """
    rows, tokenizer = list(islice(rows_in(release.files("validation"), _COLUMNS), limit)), model.tokenizer
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    if start is None or (eos and tokenizer.eos_token_id is None):
        raise NextturnError(f"The tokenizer of {model.name} has no token to start or end a document with.")

    def encode(texts: list[str]) -> list[Tokens]:
        return list(tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    texts = [ids + [tokenizer.eos_token_id] * eos for ids in encode([row["text"] for row in rows])]
    contexts = encode([row["prompt"].removesuffix(" ") for row in rows])
    target_sizes = [len(text) - _shared_length([text, context]) for text, context in zip(texts, contexts, strict=True)]
    sizes = {"document": list(map(len, texts)), "target": target_sizes}
    lead = {"document": [start], "target": [start] * (tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id)}
    longest = max(range(len(rows)), key=lambda row: len(texts[row]))
    needed = len(texts[longest]) + max(len(lead[part]) for part in parts) - 1
    remedy = "Use another model, or build with lower caps or fewer demonstrations."
    model.require_room(needed, f"The document {rows[longest]['conversation_id']}", remedy)

    report: dict[str, Any] = {"model": model.name, "release": release.id, "rows": len(rows), "eos_scored": eos}
    passes: dict[int, list[Any]] = {}
    for part in sorted(parts):
        # One pass serves both parts when the tokenizer adds BOS itself.
        if len(lead[part]) not in passes:
            sequences = [lead[part] + text for text in texts]
            passes[len(lead[part])] = token_losses(model, sequences, sizes[part], batch_tokens, progress)
        nats = [losses[-size:].sum() for losses, size in zip(passes[len(lead[part])], sizes[part], strict=True)]
        scored = [row["text"] if part == "document" else " " + row["target"] for row in rows]
        measures = np.array([nats, sizes[part], [len(text.encode()) for text in scored]])
        users = np.array([row["annotator_id"] or row["conversation_id"] for row in rows])
        turns = np.array([row["target_turn"] for row in rows])
        by_turn = {
            str(turn): _summary(users[turns == turn], measures[:, turns == turn], seed) for turn in np.unique(turns)
        }
        report[part] = _summary(users, measures, seed) | {"by_turn": by_turn}
    return report


def token_losses(
    model: Model,
    sequences: list[Tokens],
    scored: list[int],
    batch_tokens: int | None,
    progress: Callable[[str], object],
) -> list[Any]:
    """For each sequence, the loss in nats of each of its last `scored` tokens."""
    import torch
    from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

    network = model.network
    accepted = inspect.signature(network.forward).parameters

    def forward(batch: list[Tokens], first: int, cache: Any) -> tuple[Any, Any]:
        """Losses of the tokens from position `first` on. Padding comes last, where causal attention cannot see it."""
        width = max(map(len, batch))
        ids = torch.tensor([tokens + [0] * (width - len(tokens)) for tokens in batch], device=network.device)
        kept = max(1, width - first)
        options = {"cache": cache, "use_cache": True, "logits_to_keep": kept}
        output = network(ids[:, :-1], **{name: value for name, value in options.items() if name in accepted})
        losses = torch.zeros(ids.shape)
        for row, logits in enumerate(output.logits[:, -kept:]):
            losses[row, -kept:] = torch.nn.functional.cross_entropy(logits.float(), ids[row, -kept:], reduction="none")
        return losses.double().numpy(), output.get("cache") if "cache" in accepted else None

    firsts = [len(tokens) - count for tokens, count in zip(sequences, scored, strict=True)]
    shared = min(_shared_length(sequences), min(map(len, sequences)) - 1)
    found: list[Any] = [None] * len(sequences)
    with torch.inference_mode():
        head, cache = forward([sequences[0][:shared]], min(firsts), None) if shared > 1 else (np.zeros(0), None)
        # A recurrent model's state cannot be shared in this way, so it takes each document whole.
        if not all(
            type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in getattr(cache, "layers", [None])
        ):
            shared, head, cache = 1, np.zeros((1, 1)), None
        budget = batch_tokens or (512 if network.device.type == "cpu" else 4096)
        waiting = sorted(range(len(sequences)), key=lambda row: len(sequences[row]))
        while waiting:
            size = max(1, min(budget // (len(sequences[waiting[-1]]) - shared + 1), budget // 128))
            batch, waiting = waiting[-size:], waiting[:-size]
            if (own := copy.deepcopy(cache)) is not None:
                own.batch_repeat_interleave(len(batch))
            first = max(1, min(firsts[row] for row in batch) - shared + 1)
            tails, _ = forward([sequences[row][shared - 1 :] for row in batch], first, own)
            for row, tail in zip(batch, tails, strict=True):
                found[row] = np.concatenate([head[0], tail[1:]])[firsts[row] : len(sequences[row])]
            progress(f"{len(sequences) - len(waiting):,} of {len(sequences):,} documents")
    return found


def _shared_length(sequences: list[Tokens]) -> int:
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sequences, strict=False)))


def _summary(users: Any, measures: Any, seed: int) -> dict[str, Any]:
    nats, tokens, size = measures
    loss, interval = ratio_by_user(users, nats, tokens, seed)
    bits, bits_interval = ratio_by_user(users, nats / math.log(2), size, seed)
    return {
        "rows": len(users),
        "tokens": int(tokens.sum()),
        "nats": float(nats.sum()),
        "nats_per_token": loss,
        "nats_per_token_interval": interval,
        "perplexity": math.exp(loss),
        "perplexity_interval": list(map(math.exp, interval)),
        "bits_per_byte": bits,
        "bits_per_byte_interval": bits_interval,
    }
