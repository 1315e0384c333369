"""Answers from a local model or an OpenAI-compatible endpoint."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.model import Model
from nextturn_assets.evaluation.tasks import ChatTask, Task, seeded_number

RETRIES = 6
_NEXT_SPEAKER = ("\nAssistant:", "\nHuman:", "\nConversation:")


@dataclass(frozen=True)
class Sampling:
    max_new_tokens: int
    temperature: float
    chat: bool


def _stops(task: Task, sampling: Sampling) -> tuple[str, ...]:
    return _NEXT_SPEAKER if isinstance(task, ChatTask) and not sampling.chat else ()


def _plain_prompt(task: Task) -> str:
    """The space after `Human:` belongs to the answer's first token."""
    return task.prompt.removesuffix(" ")


def _finish(task: Task, sampling: Sampling, output: str) -> str:
    stops = _stops(task, sampling)
    return re.split("|".join(stops), output)[0].removeprefix(" ") if stops else output


def local_answers(
    model: Model, tasks: Iterable[Task], sampling: Sampling, batch_size: int, seed: int
) -> Iterator[tuple[str, str]]:
    import torch

    tokenizer, network, remaining = model.tokenizer, model.network, iter(tasks)
    pad = next((id for id in (tokenizer.pad_token_id, tokenizer.eos_token_id) if id is not None), 0)
    sampled = {"temperature": sampling.temperature, "top_k": 0, "top_p": 1.0} if sampling.temperature else {}
    # Sampled answers go one at a time, each with its own seed, so that resuming changes none of them.
    while batch := list(islice(remaining, 1 if sampled else batch_size)):
        prompts = [_encode(tokenizer, task, sampling) for task in batch]
        for task, ids in zip(batch, prompts, strict=True):
            remedy = "Pass a lower --max-tokens, which drops the oldest history first."
            model.require_room(len(ids) + sampling.max_new_tokens, f"The task {task.id} with its answer", remedy)
        width = max(map(len, prompts))
        torch.manual_seed(seeded_number(seed, batch[0].id))
        outputs = network.generate(
            torch.tensor([[pad] * (width - len(ids)) + ids for ids in prompts], device=network.device),
            attention_mask=torch.tensor(
                [[0] * (width - len(ids)) + [1] * len(ids) for ids in prompts], device=network.device
            ),
            max_new_tokens=sampling.max_new_tokens,
            do_sample=bool(sampled),
            pad_token_id=pad,
            stop_strings=list(_stops(batch[0], sampling)) or None,
            tokenizer=tokenizer,
            **sampled,
        )
        for task, output in zip(
            batch, tokenizer.batch_decode(outputs[:, width:], skip_special_tokens=True), strict=True
        ):
            yield task.id, _finish(task, sampling, output)


def _encode(tokenizer: Any, task: Task, sampling: Sampling) -> list[int]:
    if sampling.chat:
        messages = [{"role": "user", "content": task.chat_prompt}]
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
    return list(tokenizer(_plain_prompt(task), verbose=False)["input_ids"])


def endpoint_answers(
    url: str, model: str, tasks: Iterable[Task], sampling: Sampling, concurrency: int
) -> Iterator[tuple[str, str]]:
    """After a lasting failure, the answers under way are still delivered before it is raised."""
    import openai

    key = os.environ.get("OPENAI_API_KEY") or "no-key"
    client = openai.OpenAI(base_url=url, api_key=key, max_retries=RETRIES)
    # OpenAI's newer chat models refuse max_tokens, and many other servers know nothing else.
    limit = "max_completion_tokens" if sampling.chat and client.base_url.host == "api.openai.com" else "max_tokens"
    options: dict[str, Any] = {"model": model, "temperature": sampling.temperature, limit: sampling.max_new_tokens}

    def ask(task: Task) -> str:
        if sampling.chat:
            reply = client.chat.completions.create(messages=[{"role": "user", "content": task.chat_prompt}], **options)
            return str(reply.choices[0].message.content or "")
        stop = list(_stops(task, sampling)) or None
        text = client.completions.create(prompt=_plain_prompt(task), stop=stop, **options)
        return _finish(task, sampling, text.choices[0].text)

    remaining, failure = iter(tasks), ""
    running: dict[Future[str], str] = {}
    threads = ThreadPoolExecutor(concurrency)
    try:
        while True:
            for task in islice(remaining, 0 if failure else concurrency - len(running)):
                running[threads.submit(ask, task)] = task.id
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                id = running.pop(future)
                if (error := future.exception()) is None:
                    yield id, future.result()
                else:
                    cause = error if isinstance(error, openai.OpenAIError) else "its reply holds no answer"
                    failure = failure or f"The endpoint failed on {id}: {cause}".replace(key, "[key]")
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    if failure:
        raise NextturnError(f"{failure[:600]}\nWith --output, the same command goes on from the answers already saved.")
