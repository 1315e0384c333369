"""Synthetic inputs with the size and shape of the two default sources. The English is shuffled from Python's manual."""

import argparse
import csv
import json
import random
import re
import zipfile
from itertools import accumulate
from pathlib import Path
from pydoc_data.topics import topics

TURNS = ("first", "second", "third", "fourth")
FIELDS = ("prompt", "responses", "response_a", "response_b", "response_c", "response_d", "preferred_response")
ENGLISH = sorted(
    {
        sentence
        for topic in topics.values()
        for sentence in re.split(r"(?<=[.?]) ", " ".join(topic.split()))
        if 20 < len(sentence) < 220 and sum(map(str.isalpha, sentence)) > 0.75 * len(sentence)
    }
)
_PLAIN = [sentence.replace(">", "").split() for sentence in ENGLISH]
PHRASES = sorted({" ".join(words[start : start + 3]) for words in _PLAIN for start in range(len(words) - 2)})
_WORDS = "não você também porque amanhã cidade trabalho família quando muito coração viagem então estão uma para com"
FOREIGN = [" ".join(random.Random(number).choices(_WORDS.split(), k=14)).capitalize() + "." for number in range(500)]


def prose(rng, length, sentences=ENGLISH):
    parts = rng.choices(sentences, k=max(1, round(length / 105)))
    return "".join(part + rng.choice(("\n\n", " ", " ", " ", " ", " ")) for part in parts).rstrip()


def fresh_prose(rng, length):
    """Three-word phrases in random order: unlike whole sentences, long runs of them do not repeat by chance."""
    phrases = rng.choices(PHRASES, k=max(2, round(length / 18)))
    return "\n\n".join(" ".join(phrases[start : start + 15]) for start in range(0, len(phrases), 15))


def write_chats(path, scale=1.0, seed=0):
    """A CSV in the Community Alignment layout: 90,256 rows and about 1.9 GB at scale 1."""
    rng = random.Random(seed)
    columns = ["conversation_id", "annotator_id", "assigned_lang", *(f"{t}_turn_{f}" for t in TURNS for f in FIELDS)]
    openings = [prose(rng, 100) for _ in range(1000)]
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        row = {}
        for number in range(round(90_256 * scale)):
            if not row or rng.random() > 0.01:
                language = rng.choices(("en", "pt", "it", "fr", "hi"), (34, 18, 16, 16, 16))[0]
                pool = ENGLISH if language == "en" and rng.random() > 0.01 else FOREIGN
                length = 100 if rng.random() < 0.08 else 1000
                row = {"annotator_id": rng.randrange(3600), "assigned_lang": language}
                for turn in TURNS[: rng.choices((1, 2, 3, 4), (7, 47, 24, 22))[0]]:
                    answers = [prose(rng, length * rng.uniform(0.7, 1.3), pool) for _ in range(4)]
                    stock = turn == "first" and pool is ENGLISH and rng.random() < 0.7
                    prompt = rng.choice(openings) if stock else prose(rng, rng.lognormvariate(4.9, 0.6), pool)
                    choice = f"response_{rng.choice('abcd')}" if rng.random() > 0.007 else ""
                    cells = (prompt, "\n".join(answers), *answers, choice)
                    row |= {f"{turn}_turn_{field}": cell for field, cell in zip(FIELDS, cells, strict=True)}
            writer.writerow(row | {"conversation_id": 10**15 + number})


def write_forum(path, scale=1.0, seed=0):
    """A zip in the Winning Arguments layout: about 293,000 utterances in 3,051 threads at scale 1."""
    rng = random.Random(seed)
    names = [f"member{number}" for number in range(round(42_000 * scale) + 20)]
    activity = list(accumulate(1 / (number + 60 * scale + 1) for number in range(len(names))))
    meta = dict.fromkeys(f"field_{number}" for number in range(22)) | {"subreddit": "changemyview"}
    threads = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("corpus/utterances.jsonl", "w", force_zip64=True) as file:
            for thread in range(max(1, round(3051 * scale))):
                root = f"t3_{thread:x}"
                threads[root] = {"op-title": "CMV: " + fresh_prose(rng, 90)}
                shared = {"root": root, "meta": meta}
                post = {"id": root, "user": rng.choice(names), "reply-to": None, "timestamp": None}
                rows, parents = [post | shared | {"text": fresh_prose(rng, 1800)}], {}
                for number in range(95):
                    parent = rows[0] if rng.random() < 0.2 else rng.choice(rows[-4:])
                    author, draw = rng.choices(names, cum_weights=activity)[0], rng.random()
                    text = fresh_prose(rng, rng.lognormvariate(6, 0.9))
                    if draw < 0.35:
                        author = parents.get(parent["id"], parent)["user"]
                    elif draw < 0.39:
                        author = text = "[deleted]"
                    elif draw < 0.41:
                        author, text = "DeltaBot", f"Confirmed: 1 delta awarded to /u/{parent['user']}."
                    elif draw < 0.6:
                        text = f"&gt; {parent['text'].splitlines()[0][:120]}\n\n{text}"
                    row = {"id": f"t1_{thread:x}x{number}", "user": author, "reply-to": parent["id"], "text": text}
                    rows.append(row | shared | {"timestamp": 1_360_000_000 + thread * 9000 + number * 300})
                    parents[row["id"]] = parent
                file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
        index = {f"{part}-index": {} for part in ("utterances", "users", "conversations", "overall")} | {"version": 0}
        for name, content in {"conversations": threads, "users": {}, "corpus": {}, "index": index}.items():
            archive.writestr(f"corpus/{name}.json", json.dumps(content))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=("followups", "chiron"))
    parser.add_argument("path")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    (write_chats if options.dataset == "followups" else write_forum)(options.path, options.scale, options.seed)
