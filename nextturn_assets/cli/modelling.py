"""Commands that take a release to a model."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextturn_assets.cli.options import (
    PATH,
    POSITIVE,
    Call,
    aligned,
    command,
    dataset_argument,
    now_and_then,
    output_option,
    release_option,
    seed_option,
    split_option,
    with_interval,
    writing,
)
from nextturn_assets.errors import NextturnError

if TYPE_CHECKING:
    from nextturn_assets.evaluation.prompts import Showing
    from nextturn_assets.evaluation.tasks import Task
    from nextturn_assets.release.manifest import Release

BASELINES = ("previous-turn", "own-random", "own-similar", "stranger")
limit_option = click.option("--limit", type=POSITIVE, help="Only the first so many.")
dtype_option = click.option("--dtype", type=click.Choice(["float32", "bfloat16", "float16"]), default="float32")
device_option = click.option("--device", help="Default: a GPU if there is one.")


def showing_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        dataset_argument,
        split_option,
        click.option("--history", type=click.Choice(["own", "none", "other"]), default="own", help="Whose history."),
        click.option("--max-tokens", type=POSITIVE, help="Limit each prompt, dropping the oldest history first."),
        click.option(
            "--tokenizer", help="Counts for --max-tokens. Default: the local model's, or followups.tokenizer."
        ),
        limit_option,
        seed_option,
        release_option,
    )
    for option in reversed(options):
        function = option(function)
    return function


@contextmanager
def _shown(
    call: Call, options: dict[str, Any], *, chat: bool, training: bool = False
) -> Iterator[tuple["Release", "Showing", Iterator["Task"]]]:
    from nextturn_assets.evaluation.prompts import Showing, counting_with, shown_tasks

    release = call.release(options["dataset"], options["release"])
    split = options["split"] or release.default_split("train" if training else "evaluate")
    showing = Showing(split, options["history"], options["max_tokens"], options["seed"])
    shortened: Counter[str] = Counter()
    with ExitStack() as stack:
        named = (
            (options["tokenizer"], Path.cwd())
            if options["tokenizer"]
            else (call.project.settings.followups.tokenizer, call.project.folder)
        )
        folder = stack.enter_context(counting_with(*named)) if showing.max_tokens else None
        yield (
            release,
            showing,
            shown_tasks(release, showing, folder, shortened, chat=chat, training=training, limit=options["limit"]),
        )
    if shortened:
        counts = f"{shortened['history']:,} prompts lost history; {shortened['question']:,} lost all of it"
        click.echo(f"To fit the limit, {counts} and the start of their question.", err=True)


@command(reports=False)
@showing_options
@output_option
def prompts(call: Call, output: Path | None, **options: Any) -> None:
    """Write JSONL of {id, prompt}."""
    from nextturn_assets.release.jsonl import write_lines

    with writing(output) as stream, _shown(call, options, chat=False) as (_, _, tasks):
        write_lines(stream, ({"id": task.id, "prompt": task.prompt} for task in tasks))


@command(reports=False)
@showing_options
@click.option(
    "--format", "form", type=click.Choice(["jsonl", "chat"]), default="jsonl", help="Rows, or training examples."
)
@output_option
def export(call: Call, form: str, output: Path | None, **options: Any) -> None:
    """Write a split as JSONL, or as chat-format training examples.

    The default split is chiron's train, and followups' validation or, for training examples, finetuning.
    """
    from itertools import islice

    from nextturn_assets.evaluation.rouge import in_tags
    from nextturn_assets.release.jsonl import rows_in, write_lines

    def example(task: "Task") -> dict[str, Any]:
        messages = [
            {"role": "user", "content": task.chat_prompt},
            {"role": "assistant", "content": in_tags(task.target)},
        ]
        return {"id": task.id, "messages": messages}

    if form == "jsonl" and options["dataset"] == "followups":
        options["split"] = options["split"] or "validation"
    with writing(output) as stream, _shown(call, options, chat=True, training=True) as (release, showing, tasks):
        rows = (
            map(example, tasks) if form == "chat" else islice(rows_in(release.files(showing.split)), options["limit"])
        )
        click.echo(f"Wrote {write_lines(stream, rows):,} lines of {showing.split}.", err=True)


@command(reports=False)
@showing_options
@click.option("--model", help="A Hub id or folder; with --endpoint, the model's name there.")
@click.option("--endpoint", metavar="URL", help="An OpenAI-compatible base URL. The key is OPENAI_API_KEY.")
@click.option("--baseline", type=click.Choice(BASELINES), help="Answer without a model.")
@click.option("--max-new-tokens", type=POSITIVE, default=256, show_default=True)
@click.option("--temperature", type=click.FloatRange(min=0), default=0.0, show_default=True)
@click.option("--chat/--no-chat", default=None, help="Default: chat, unless a local model has no chat template.")
@click.option("--concurrency", type=POSITIVE, default=8, show_default=True, help="Requests, or a GPU's batch size.")
@dtype_option
@device_option
@click.option("--output", "-o", type=PATH, help="A file to write, or to go on with after an interruption.")
def generate(
    call: Call, model: str | None, endpoint: str | None, baseline: str | None, output: Path | None, **options: Any
) -> None:
    """Write JSONL of {id, output} from a model, an endpoint or a baseline."""
    if bool(model) == bool(baseline) or (endpoint and not model):
        raise NextturnError("Pass --model (with --endpoint for a server), or --baseline.")
    from nextturn_assets.evaluation import answers, baselines, generation
    from nextturn_assets.evaluation.model import load_model
    from nextturn_assets.release.jsonl import write_lines
    from nextturn_assets.sources.location import public_url

    call.release(options["dataset"], options["release"])  # fails before a model is loaded in vain
    local = load_model(model, options["dtype"], options["device"]) if model and not endpoint else None
    has_template = not local or bool(local.tokenizer.chat_template)
    if options["chat"] and not has_template:
        raise NextturnError(f"{model} has no chat template. Leave out --chat.")
    chat = has_template if options["chat"] is None else options["chat"]
    sampling = generation.Sampling(options["max_new_tokens"], options["temperature"], chat)
    options["tokenizer"] = options["tokenizer"] or (local and model)
    with _shown(call, options, chat=chat) as (release, showing, tasks), ExitStack() as stack:
        run = {"release": release.id, **asdict(showing), "tokenizer": showing.max_tokens and options["tokenizer"]}
        run |= {"baseline": baseline} if baseline else {"model": model, **asdict(sampling)}
        run |= (
            {"revision": local.revision, "dtype": options["dtype"]}
            if local
            else {"endpoint": endpoint and public_url(endpoint)}
        )
        done, add = stack.enter_context(answers.continuing(output, run)) if output else (set(), None)
        tasks = (task for task in tasks if task.id not in done)
        if local:
            batch = 1 if local.network.device.type == "cpu" else options["concurrency"]
            made = generation.local_answers(local, tasks, sampling, batch, showing.seed)
        elif endpoint:
            made = generation.endpoint_answers(endpoint, str(model), tasks, sampling, options["concurrency"])
        else:
            made = baselines.baseline_answers(str(baseline), release, showing, tasks)
        count, progress = 0, now_and_then()
        for count, (id, text) in enumerate(made, 1):
            add(id, text) if add else write_lines(sys.stdout.buffer, [{"id": id, "output": text}])
            progress(f"{len(done) + count:,} answers")
    click.echo(f"Wrote {count:,} answers" + (f", after {len(done):,} from before." if done else "."), err=True)


@command()
@click.option("--model", required=True, help="A Hub id with an optional @revision, or a folder.")
@click.option("--only", type=click.Choice(["document", "target"]), help="Compute one of the two losses.")
@click.option("--eos", is_flag=True, help="Also score an EOS token after each target.")
@click.option("--batch-tokens", type=POSITIVE, help="New tokens in one forward pass.")
@dtype_option
@device_option
@limit_option
@seed_option
@release_option
def loss(
    call: Call, model: str, only: str | None, dtype: str, device: str | None, release: str | None, **options: Any
) -> None:
    """Compute followups' validation loss, of whole documents and of targets."""
    from nextturn_assets.evaluation.loss import validation_loss
    from nextturn_assets.evaluation.model import load_model

    parts, opened = [only] if only else ["document", "target"], call.release("followups", release)
    report = validation_loss(opened, load_model(model, dtype, device), parts=parts, progress=now_and_then(), **options)
    measures = ("nats_per_token", "perplexity", "bits_per_byte")
    rows = [
        (name, it["rows"], it["tokens"], *(with_interval(it[key], it[f"{key}_interval"]) for key in measures))
        for part in parts
        for name, it in [
            (part, report[part]),
            *((f"  turn {turn}", it) for turn, it in report[part]["by_turn"].items()),
        ]
    ]
    call.report(report, aligned([("", "rows", "tokens", *(key.replace("_", " ") for key in measures)), *rows]))


COMMANDS = (prompts, export, generate, loss)
