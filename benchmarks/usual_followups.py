"""followups with the default settings as a careful user would write it: `datasets`, two processes, batched tokens.

Usage: usual_followups.py CSV TOKENIZER OUTPUT_FOLDER [BUDGET]. It shares no code with nextturn.
"""

import sys
import unicodedata
from hashlib import sha256
from itertools import accumulate
from pathlib import Path

import datasets
import langid
from transformers import AutoTokenizer

HEAD = (
    "Continue the conversation by writing exactly one next message from the human participant. Return only that "
    "message; do not include a speaker label, explanation, or additional turn.\n\n"
)
TURNS = ("first", "second", "third", "fourth")
USED = ("prompt", "preferred_response", "response_a", "response_b", "response_c", "response_d")
COLUMNS = ["conversation_id", "assigned_lang", *(f"{turn}_turn_{name}" for turn in TURNS for name in USED)]


def hashed(text):
    return sha256(text.encode()).hexdigest()


def example(said):
    lines = [("Assistant: " if number % 2 else "Human: ") + text + "\n" for number, text in enumerate(said[:-1])]
    prompt = "Conversation:\n" + "".join(lines) + "Human: "
    roles = [{"role": "assistant" if number % 2 else "user", "content": text} for number, text in enumerate(said)]
    return {
        "group_id": hashed(" ".join(unicodedata.normalize("NFKC", prompt + said[-1]).casefold().split())),
        "target_turn": len(said) // 2 + 1,
        "prompt": prompt,
        "target": said[-1],
        "text": HEAD + prompt + said[-1],
        "messages": roles[:-1],
        "training_messages": roles,
    }


def english_examples(batch):
    rows = []
    for values in zip(*batch.values(), strict=True):
        row, said = dict(zip(batch, values, strict=True)), []
        for turn in TURNS:
            said += [row[f"{turn}_turn_prompt"], row.get(f"{turn}_turn_{row[f'{turn}_turn_preferred_response']}", "")]
        said = said[: next((number for number, text in enumerate(said) if not text.strip()), None)]
        if len(said) > 2 and langid.classify("\n".join(said))[0] == "en":
            rows.append({"conversation_id": row["conversation_id"], **example(said if len(said) % 2 else said[:-1])})
    return {key: [row[key] for row in rows] for key in ("conversation_id", *example(["", "", ""]))}


def build(source, tokenizer, output, budget=650_000):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer)

    def lengths(texts):
        return [len(ids) for ids in tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]]

    def counted(batch):
        return {f"{part}_tokens": lengths(batch[part]) for part in ("prompt", "target", "text")}

    features = datasets.Features(dict.fromkeys(COLUMNS, datasets.Value("string")))
    options = {"usecols": COLUMNS, "features": features, "na_filter": False, "cache_dir": f"{output}/cache"}
    data = datasets.Dataset.from_csv(str(source), **options)
    data = data.filter(lambda labels: [label == "en" for label in labels], input_columns="assigned_lang", batched=True)
    langid.classify("loaded once, before the processes fork")
    data = data.map(english_examples, batched=True, num_proc=2, remove_columns=COLUMNS, new_fingerprint="english")
    keys = data.select_columns(["conversation_id", "group_id"]).to_list()
    ranked = sorted(range(len(keys)), key=lambda row: hashed(f"42:representative:{keys[row]['conversation_id']}"))
    data = data.select(sorted({keys[row]["group_id"]: row for row in reversed(ranked)}.values()))
    rows = data.map(counted, batched=True, new_fingerprint="counted").to_list()
    rows = [row for row in rows if row["prompt_tokens"] <= 400 and row["target_tokens"] <= 256]

    fitting = [row for row in rows if 30 <= len(row["target"].split()) <= 200]
    sizes = lengths([row["prompt"] + row["target"] for row in fitting])
    fitting = [row for row, size in zip(fitting, sizes, strict=True) if size <= 256]
    fitting.sort(key=lambda row: hashed(f"42:fewshot:{row['group_id']}"))
    quotas = ((2, 2), (3, 2), (4, 1))
    shown = [row for turn, quota in quotas for row in [it for it in fitting if it["target_turn"] == turn][:quota]]
    said = [[message["content"] for message in row["training_messages"]] for row in shown]
    taken = {example(texts[:end])["group_id"] for texts in said for end in range(3, len(texts) + 1, 2)}
    pool = [row for row in rows if row["group_id"] not in taken]
    pool.sort(key=lambda row: hashed(f"42:order:{row['group_id']}"))

    size = 1 + sum(total < int(budget) for total in accumulate(row["text_tokens"] for row in pool))
    lead = HEAD + "".join(f"{row['prompt']}{row['target']}\n\n" for row in shown)
    long = [row | {"prompt": lead + row["prompt"], "text": lead + row["prompt"] + row["target"]} for row in pool[:size]]
    splits = {
        "source_examples": datasets.Dataset.from_list(pool),
        "fewshot_demonstrations": datasets.Dataset.from_list(shown),
        "validation": datasets.Dataset.from_list(long).map(counted, batched=True, new_fingerprint="validation"),
    }
    for name, split in splits.items():
        split.to_parquet(Path(output, f"{name}.parquet"))


if __name__ == "__main__":
    build(*sys.argv[1:])
