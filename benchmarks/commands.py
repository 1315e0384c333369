"""Every command on a built project, and a cold build from each source format."""

import csv
import json
import sys
import zipfile

from benchmarks import layouts
from benchmarks.builds import arguments, emptier, prepare, timer
from benchmarks.inputs import TURNS
from benchmarks.measure import row


def conversations_in(source):
    with source.open(encoding="utf-8", newline="") as file:
        for record in csv.DictReader(file):
            said = []
            for turn in TURNS:
                said += [
                    record[f"{turn}_turn_prompt"],
                    record.get(f"{turn}_turn_{record[f'{turn}_turn_preferred_response']}", ""),
                ]
            if record["assigned_lang"] == "en" and said[0]:
                yield record["conversation_id"], said[: [*said, ""].index("")]


def main():
    options = arguments(__doc__)
    sources, timed, folder = prepare(options), timer(options), options.folder
    with zipfile.ZipFile(sources["chiron"]) as archive:
        members = {name.rpartition("/")[2]: name for name in archive.namelist()}
        utterances = [json.loads(line) for line in archive.open(members["utterances.jsonl"])]
        titles = {key: meta["op-title"] for key, meta in json.load(archive.open(members["conversations.json"])).items()}
    conversations = dict(conversations_in(sources["followups"]))
    ids = {"followups": next(iter(conversations)), "chiron": utterances[1]["id"]}

    def show(name, command, **how):
        seconds, megabytes = timed(command, **how)
        row(name, seconds, round(megabytes))

    row("Command", "Seconds", "Peak MB")
    row(*["---"] * 3)
    emptier(folder / "benchmark-data")()
    timed(["nextturn", "build", "--set", "followups.seed=1", "--set", "chiron.seed=1"], repeats=1)
    timed(["nextturn", "build"], repeats=1)
    show('`python -c "import dagster"`', [sys.executable, "-c", "import dagster"])
    show("`demo`", ["nextturn", "demo", "benchmark-demo"], before=emptier(folder / "benchmark-demo"))
    for line in ("--help", "status"):
        show(f"`{line}`", ["nextturn", line])
    for dataset, split in (("followups", "source_examples"), ("chiron", "train")):
        answers = folder / f"benchmark-{dataset}.jsonl"
        for line in (
            f"why {dataset} {ids[dataset]}",
            f"verify benchmark-data/release/{dataset}",
            f"diff {dataset}",
            f"audit {dataset}",
            f"prompts {dataset}",
            f"export {dataset} --split {split}",
            f"export {dataset} --split {split} --format chat",
            f"generate {dataset} --baseline own-similar -o {answers.name}",
            f"score {dataset} {answers.name}",
        ):
            fresh = {"before": lambda file=answers: file.unlink(missing_ok=True)} if line.startswith("generate") else {}
            show(f"`{line}`", ["nextturn", *line.split()], **fresh)
        load = f"import nextturn_assets as n; n.load({dataset!r}, {split!r})"
        show(f"`load({dataset!r}, {split!r})`", [sys.executable, "-c", load])
    show("`clean`", ["nextturn", "clean"])

    formats = folder / "benchmark-formats"
    formats.mkdir(exist_ok=True)
    files = [("followups", layouts.write_chat_layout(formats, name, conversations)) for name in layouts.CHAT_LAYOUTS]
    files.append(("chiron", layouts.write_pushshift(formats / "pushshift", utterances, titles)))
    files.append(("chiron", layouts.write_records(formats / "table.csv", layouts.table_rows(utterances, titles))))
    for dataset, file in files:
        command = ["nextturn", "build", dataset, "--set", f"{dataset}.source={file}"]
        show(f"cold `build {dataset}` from {file.name}", command, before=emptier(folder / "benchmark-data"))


if __name__ == "__main__":
    main()
