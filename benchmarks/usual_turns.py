"""The usual way to a part of turns: datatrove's four MinHash steps and its PII formatter, with their defaults.

    python usual_turns.py INPUT OUTPUT

INPUT has one JSONL file of chats for each of the two workers.
"""

import sys
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

WORKERS = 2


def as_document(_reader, chat, _path, _number):
    text = "\n".join(message["content"] for message in chat["messages"])
    # datatrove passes over a document without text.
    return {"id": chat["id"], "text": text or " "}


def main(source, output):
    signatures, buckets, removals, kept = (str(output / name) for name in ("signatures", "buckets", "removals", "kept"))
    chats = JsonlReader(str(source), adapter=as_document)

    def run(name, tasks, *steps):
        logs = str(output / "logs" / name)
        LocalPipelineExecutor(list(steps), tasks, min(tasks, WORKERS), logging_dir=logs, start_method="fork").run()

    run("sign", WORKERS, chats, minhash.MinhashDedupSignature(signatures))
    run("match", minhash.MinhashConfig().num_buckets, minhash.MinhashDedupBuckets(signatures, buckets))
    run("cluster", 1, minhash.MinhashDedupCluster(buckets, removals))
    run(
        "filter",
        WORKERS,
        chats,
        minhash.MinhashDedupFilter(removals),
        PIIFormatter(),
        JsonlWriter(kept, compression=None),
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
