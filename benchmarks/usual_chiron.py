"""chiron with the default settings as a plain script, which reads the corpus itself or loads it with ConvoKit.

Usage: usual_chiron.py ZIP OUTPUT_FOLDER [convokit]. It shares no code with nextturn.
"""

import json
import re
import sys
import zipfile
from collections import Counter, defaultdict, namedtuple
from functools import cache
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import regex

Row = namedtuple("Row", "id thread parent author time text subreddit")
ABSENT = ("", "[deleted]", "[removed]", "[missing]")
BOT = re.compile(r"^(?i:automoderator|deltabot)$|([_-](?i:bot)|[a-z\d]Bot)[\d_]*$")
NAME = re.compile(r"(\b[uU]/|reddit\.com/user/|/wiki/user/)([\w-]|\\_){3,}", re.ASCII)
NOTICE = re.compile(r"^Sorry [\w\\-]+(, your \w+ has been removed)", re.ASCII)
FOOTER = re.compile(r"([_*-]{3,}\s*)?> \*Hello, users of CMV!(?s:.*?)Happy CMVing!\*", re.ASCII)
SYLLABLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
WORD = regex.compile(rf"{SYLLABLE}|[[\p{{L}}\p{{M}}\p{{Nd}}]--{SYLLABLE}]+", regex.V1)


def hashed(text):
    return sha256(text.encode()).hexdigest()


def tidy(text):
    text = (text or "").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = re.sub(r"\[quote=[^]\n]*]", "[quote]", text)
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


def without_members(rows, titles):
    members = {row.author.lower() for row in rows}

    def masked(text):
        pieces = re.split(r"(?a)(?<![\w@])@([\w.-]*\w)", text) if "@" in text else [text]
        pieces[1::2] = ["@[user]" if name.lower() in members else f"@{name}" for name in pieces[1::2]]
        return "".join(pieces)

    return [row._replace(text=masked(row.text)) for row in rows], {key: masked(tidy(it)) for key, it in titles.items()}


def words(text):
    return tuple(WORD.findall(text.lower()))


def runs(sequence):
    return (sequence[start : start + 13] for start in range(len(sequence) - 12))


def percent(count, part):
    return max(1, (count * part + 50) // 100)


def build(source, output, reader=None):
    rows, titles = without_members(*(read_with_convokit if reader else read_plainly)(source, output))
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
            answers[row.thread][row.id] = re.sub(r"(?m)^ *>.*|\[quote](?s:.*?)\[/quote]", "", row.text)
    own_words = {words(own) for thread in answers.values() for own in thread.values()}
    own_runs, wholes = {run for own in own_words for run in runs(own)}, {own for own in own_words if len(own) >= 5}

    @cache
    def censored(text, thread, is_reply=False):
        lines = text.split("\n")
        line_words = [words(line) for line in lines]
        sequence = tuple(word for line in line_words for word in line)
        touched = {start + n for start, run in enumerate(runs(sequence)) if run in own_runs for n in range(13)}
        first, whole = 0, sequence in wholes
        for number, (line, own) in enumerate(zip(lines, line_words, strict=True)):
            start = line.lstrip(' >*"')[:40]
            if (
                (touched and not touched.isdisjoint(range(first, first + len(own))))
                or (own and (whole or own in wholes))
                or (len(start) == 40 and any(start in answer for answer in answers[thread].values()))
                or (is_reply and line.lstrip(" ")[:1] == ">")
            ):
                lines[number] = "> [quote withheld]"
            first += len(own)
        return "\n".join(lines)

    def view(row, hide):
        if hide and row.id in answers[row.thread]:
            return "[comment withheld]"
        return censored(row.text, row.thread, row.parent in answers[row.thread]) if hide else row.text

    def title(row, hide):
        text = titles.get(row.thread, "")
        return f"Post title: {censored(text, row.thread) if hide else text}"

    def task(row, hide):
        above, parent = [], row.parent
        while parent != row.thread and parent in by_id and by_id[parent] not in (row, *above) and len(above) < 50:
            above.insert(0, by_id[parent])
            parent = above[0].parent
        post, strangers = (row.thread != row.id and by_id.get(row.thread)) or Row(*[""] * 7), []
        body = FOOTER.sub("", post.text).strip()
        if hide:
            body = "[comment withheld]" if row.thread in answers[row.thread] else censored(body, row.thread)

        def label(author):
            if author in ABSENT or author in (row.author, post.author):
                return "Unknown" if author in ABSENT else "You" if author == row.author else "OP"
            strangers.extend({author} - set(strangers))
            return f"Commenter {strangers.index(author) + 1}"

        talk = ["[earlier comments unavailable]"] * (parent != row.thread)
        talk += [f"{label(it.author)}: {view(it, hide)}" for it in above]
        poster = "You" if post.author == row.author else "OP"
        parts = [title(row, hide), f"Original post by {poster}:\n{body}"]
        parts += [*["Conversation so far:"] * bool(talk), *talk, "Write the reply that you posted next."]
        return {"question": "\n\n".join(parts), "ground_truth": view(row, hide)}

    splits = defaultdict(list)
    for user, split, seen, asked, held in histories:
        hide = split == "train"
        if hide:
            untouched = [it for it in asked if it.parent not in answers[it.thread] and view(it, True) == it.text]
            asked = untouched or asked[:1]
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
            "observations": [f"{title(it, hide)}\nComment: {view(it, hide)}" for it in seen],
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
