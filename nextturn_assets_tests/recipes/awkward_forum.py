"""A seeded forum in which people quote, repost, edit and name each other, and whose threads are not all sound."""

import json
import random
import zipfile

NAMES = [*(f"Member{number}" for number in range(24)), "dot.ted", "da-sh", "under_score", "[deleted]", "DeltaBot"]
WORDS = [*(f"word{number}" for number in range(100)), "Élan", "ΟΔΟΣ", "İs", "日本語", "don’t", "x" * 20, "—", "😀"]
FOOTER = "\n\n_____\n\n&gt; *Hello, users of CMV! Be nice.\nHappy CMVing!*"


def write_awkward_forum(path, seed, size=900):
    rng, rows, titles = random.Random(seed), [], {}

    def fresh(most=30):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))

    def borrowed(row):
        """Part or all of what someone wrote, perhaps in another case or with other line breaks."""
        text = rng.choice([row["text"], rng.choice(row["text"].split("\n"))])
        text = rng.choice([text, text, text[rng.randrange(20) :][: rng.choice([39, 40, 41, 90])]])
        return rng.choice([text, text, text.upper(), text.replace(" ", rng.choice([", ", "\n", "\n--\n"]), 2)])

    def line(near):
        name, other = rng.choice(NAMES), borrowed(rng.choice(rng.choice([near, rows])))
        quotes = [
            f"&gt; {other}",
            f"  > {fresh()}",
            f'*"{other}"*',
            other,
            f'[quote="{name}, post:3"]\n{other}\n[/quote]',
        ]
        names = [f"@{name.lower()}.", f"@{name}@{name} @nobody a@{name}", f"/u/{name}", "[quote=u/open", "[quote] open"]
        return rng.choice([*quotes, rng.choice(names), rng.choice(["", "> [quote withheld]", "[/quote]"])])

    for number in range(size):
        row = {"id": f"c{number}", "user": rng.choice(NAMES), "timestamp": rng.randrange(size), "meta": {}}
        row["meta"]["subreddit"] = rng.choice(["one", "two", None])
        if number < 4 or rng.random() < 0.03:
            row |= {"root": row["id"], "reply-to": None, "text": f" {fresh()}{rng.choice(['', FOOTER])}"}
            titles[row["id"]] = fresh(8)
        else:
            parent = rng.choice(rng.choice([rows, rows[-3:]]))
            lines = [fresh(rng.choice([7, 30])) if rng.random() < 0.7 else line([parent]) for _ in range(3)]
            row |= {"root": parent["root"], "reply-to": parent["id"], "text": "\n".join(lines[: rng.randint(1, 3)])}
            oddities = [{"root": row["id"]}, {"root": parent["id"]}, {"root": "lost"}, {"timestamp": None}]
            oddities += [{"reply-to": f"c{number + step}"} for step in (0, 1, size)]
            row |= rng.choice(oddities) if rng.random() < 0.15 else {}
        rows.append(row)
    for row in rows:
        thread = [other for other in rows if other["root"] == row["root"]]
        if row["id"] in titles:
            titles[row["id"]] += rng.choice(["", " &amp; @Member1", " " + borrowed(rng.choice(rows)).split("\n")[0]])
        if row["id"] in titles or rng.random() < 0.05:
            row["text"] += f"\n\nEDIT:\n{line(thread)}\n{line(thread)}"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("forum/utterances.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        archive.writestr("forum/conversations.json", json.dumps({id: {"op-title": it} for id, it in titles.items()}))
    return path
