"""chiron with the default settings as a plain script, which reads the corpus itself or loads it with ConvoKit.

Usage: usual_chiron.py ZIP OUTPUT_FOLDER [convokit]. It shares no code with nextturn.
"""

import json
import re
import sys
import zipfile
from collections import Counter, defaultdict, namedtuple
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

Row = namedtuple("Row", "id thread parent author time text subreddit")
ABSENT = ("", "[deleted]", "[removed]", "[missing]")
BOT = re.compile(r"^(?i:automoderator|deltabot)$|([_-](?i:bot)|[a-z\d]Bot)[\d_]*$")
NAME = re.compile(r"(\b[uU]/|reddit\.com/user/|/wiki/user/)([\w-]|\\_){3,}", re.ASCII)
NOTICE = re.compile(r"^Sorry [\w\\-]+(, your \w+ has been removed)", re.ASCII)


def hashed(text):
    return sha256(text.encode()).hexdigest()


def tidy(text):
    text = (text or "").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return NOTICE.sub(r"Sorry [user]\1", NAME.sub(r"\1[user]", text))


def read_plainly(source, _):
    with zipfile.ZipFile(source) as archive:
        named = {Path(name).name: name for name in archive.namelist()}
        titles = {key: meta["op-title"] for key, meta in json.loads(archive.read(named["conversations.json"])).items()}
        rows = [
            Row(
                it["id"],
                it["root"],
                it["reply-to"],
                it["user"],
                it["timestamp"],
                tidy(it["text"]),
                it["meta"]["subreddit"],
            )
            for it in map(json.loads, archive.open(named["utterances.jsonl"]))
        ]
    return rows, titles


def read_with_convokit(source, output):
    from convokit import Corpus

    with zipfile.ZipFile(source) as archive:
        archive.extractall(Path(output, "corpus"))
    corpus = Corpus(filename=str(next(Path(output, "corpus").rglob("utterances.jsonl")).parent))
    rows = [
        Row(it.id, it.conversation_id, it.reply_to, it.speaker.id, it.timestamp, tidy(it.text), it.meta["subreddit"])
        for it in corpus.iter_utterances()
    ]
    return rows, {thread.id: thread.meta["op-title"] for thread in corpus.iter_conversations()}


def percent(count, part):
    return max(1, (count * part + 50) // 100)


def build(source, output, reader=None):
    rows, titles = (read_with_convokit if reader else read_plainly)(source, output)
    by_id, written = {row.id: row for row in rows}, defaultdict(list)
    for row in rows:
        present = row.author not in ABSENT and row.text.strip() not in ABSENT
        if present and row.parent and row.time is not None and not BOT.search(row.author):
            written[row.author].append(row)
    users = sorted((hashed(f"42:nextturn:{name}")[:16], own) for name, own in written.items() if len(own) > 4)[:10_000]
    names = ["test"] * percent(len(users), 5) + ["val"] * percent(len(users), 5) + ["train"] * len(users)

    histories, answers = [], defaultdict(dict)
    for (user, own), split in zip(users, names, strict=False):
        own = sorted(own, key=lambda row: hashed(f"42:downsample:{row.id}"))[:80]
        own.sort(key=lambda row: (row.time, len(row.id), row.id))
        held, asked = percent(len(own), 10), percent(len(own), 20)
        seen, tasks = own[: -held - asked], own[-held - asked :]
        histories.append((user, split, seen, *((tasks[:asked], tasks[asked:]) if split == "train" else (tasks, []))))
        for row in tasks[asked:] if split == "train" else tasks:
            answers[row.thread][row.id] = row.text

    def view(row, hide):
        secret = answers[row.thread] if hide else {}
        if row.id in secret:
            return "[comment withheld]"
        lines = row.text.split("\n")
        for number, line in enumerate(lines if secret else ()):
            start = line.lstrip(' >*"')[:40]
            repeated = len(start) == 40 and any(start in text for text in secret.values())
            if repeated or (row.parent in secret and line.lstrip(" ")[:1] == ">"):
                lines[number] = "> [quote withheld]"
        return "\n".join(lines)

    def task(row, hide):
        above, parent = [], row.parent
        while parent != row.thread and parent in by_id and by_id[parent] not in (row, *above) and len(above) < 50:
            above.insert(0, by_id[parent])
            parent = above[0].parent
        post, strangers = by_id.get(row.thread) or Row(*[""] * 7), []

        def label(author):
            if author in ABSENT or author in (row.author, post.author):
                return "Unknown" if author in ABSENT else "You" if author == row.author else "OP"
            strangers.extend({author} - set(strangers))
            return f"Commenter {strangers.index(author) + 1}"

        talk = ["[earlier comments unavailable]"] * (parent != row.thread)
        talk += [f"{label(it.author)}: {view(it, hide)}" for it in above]
        poster = "You" if post.author == row.author else "OP"
        parts = [f"Post title: {tidy(titles.get(row.thread))}", f"Original post by {poster}:\n{post.text.strip()}"]
        parts += [*["Conversation so far:"] * bool(talk), *talk, "Write the reply that you posted next."]
        return {"question": "\n\n".join(parts), "ground_truth": view(row, hide)}

    splits = defaultdict(list)
    for user, split, seen, asked, held in histories:
        hide = split == "train"
        if hide:
            asked = [it for it in asked if it.parent not in answers[it.thread] and view(it, True) == it.text] or asked[
                :1
            ]
        places = Counter(row.subreddit for row in (*seen, *asked, *held) if row.subreddit)
        info = {
            "user_id_hash": user,
            "subreddit": max(sorted(places), key=places.get, default=""),
            "n_comments": len(seen) + len(asked) + len(held),
            "n_observations": len(seen),
            "prediction_comment_ids": [row.id for row in asked],
            "n_predictions": len(asked),
            "n_held_out_predictions": len(held),
            "held_out_comment_ids": [row.id for row in held],
        }
        record = {
            "observations": [f"Post title: {tidy(titles.get(it.thread))}\nComment: {view(it, hide)}" for it in seen],
            "predictions": [task(row, hide) for row in asked],
            "held_out_predictions": [task(row, False) for row in held],
        }
        if not hide:
            del record["held_out_predictions"]
        splits[split].append(record | {"data_source": "reddit_conversation", "split": split, "extra_info": info})
    Path(output).mkdir(parents=True, exist_ok=True)
    for split, records in splits.items():
        pq.write_table(pa.Table.from_pylist(records), Path(output, f"{split}.parquet"))


if __name__ == "__main__":
    build(*sys.argv[1:])
