"""The audit finds what is planted, and nothing else."""

import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq

from nextturn_assets.evaluation import audit
from nextturn_assets.recipes.registry import recipe_named
from nextturn_assets.release.manifest import Release
from nextturn_assets.steps.overlap import RUN_WORDS
from nextturn_assets_tests.support import DEFAULT_CHIRON, comment

VOCABULARY = [f"word{number}" for number in range(5000)]


def findings(release):
    recipe = recipe_named(release.manifest.dataset)
    return audit.audit(release, recipe.audit(recipe.open(release)))[0].to_pylist()


def unique_text(rng, words=24):
    return " ".join(f"{rng.choice(('the', 'and', 'with'))} {word}" for word in rng.sample(VOCABULARY, words // 2)) + "."


def leaks(bench, dataset):
    bench.build(dataset)
    rows = findings(bench.release(dataset))
    return {(row["id"], row["kind"], row["place"], row["other_id"]) for row in rows if row["kind"] in audit.LEAKS}


def reworded(text, words=RUN_WORDS):
    return f"Someone said: {', '.join(text.upper().split()[5 : 5 + words])}, which is odd."


def test_the_audit_finds_what_is_planted_in_chiron_and_nothing_else(bench, monkeypatch):
    monkeypatch.setattr(audit, "BATCH_BYTES", 700)
    rng, rows = random.Random(4), {}
    for user in range(20):
        for number in range(10):
            rows[f"p{user}x{number}"] = comment(f"p{user}x{number}", None, "poster", 0, unique_text(rng))
            rows[f"c{user}x{number}"] = comment(
                f"c{user}x{number}", f"p{user}x{number}", f"user{user}", number, unique_text(rng)
            )
    assert leaks(bench.use("chiron", "forum.jsonl", list(rows.values()), **DEFAULT_CHIRON), "chiron") == set()

    fates = [bench.why("chiron", f"user{user}") for user in range(20)]
    val, test, train = (
        next(n for n, fate in enumerate(fates) if fate["split"] == it) for it in ("val", "test", "train")
    )
    text = {id: row["text"] for id, row in rows.items()}
    plants = {
        f"c{train}x0": text[f"c{val}x9"],
        f"c{train}x1": reworded(text[f"c{val}x8"], RUN_WORDS - 1),
        f"p{train}x7": reworded(text[f"c{test}x9"]),
        f"p{train}x9": f"EDIT: I agree with this.\n> {text[f'c{train}x9']}",
        f"c{test}x2": reworded(text[f"c{test}x8"]),
        f"c{val}x7": f"> {text[f'p{val}x7']}\n[quote]{text[f'c{train}x3']}[/quote] Not so.",
        f"c{val}x2": text[f"c{test}x7"],
    }
    bench.use("chiron", "forum.jsonl", [row | {"text": plants.get(id, row["text"])} for id, row in rows.items()])
    own = {
        (f"c{train}x9", "exact", "own_question", f"c{train}x9"),
        (f"c{test}x8", "ngram", "own_observations", fates[test]["user_id_hash"]),
    }
    assert leaks(bench, "chiron") == own
    assert leaks(bench.set("chiron", withhold_answers=False), "chiron") == own | {
        (f"c{val}x9", "exact", "train_observations", fates[train]["user_id_hash"]),
        (f"c{test}x9", "ngram", "train_predictions", f"c{train}x7"),
    }
    bench.build("chiron_audit")
    assert (
        json.loads((bench.data / "assets/chiron_audit/_record.json").read_text())["notes"]["answers_with_overlap"] == 4
    )


def test_the_audit_finds_what_is_planted_in_followups_and_nothing_else(sample, tmp_path):
    report = sample.json("audit", "followups")
    assert report["findings"] == [] and report["shared"]["shared_annotator"] > 0
    release = Release.at(shutil.copytree(sample.release("followups").folder, tmp_path / "copy"))
    splits = sample.splits("followups")
    answers = sorted(splits["validation"], key=lambda row: -len(row["target"]))
    trained, shown = splits["finetuning"][0], splits["fewshot_demonstrations"][0]
    trained["training_messages"][1]["content"] = answers[1]["target"]
    trained["training_messages"][0] = answers[3]["training_messages"][0]
    shown["training_messages"][0]["content"] = reworded(answers[0]["target"], 15)
    answers[2]["training_messages"][1]["content"] = f"You could ask:\n{answers[2]['target']}"
    for split, rows in splits.items():
        pq.write_table(pa.Table.from_pylist(rows), release.files(split)[0])
    ids = [row["conversation_id"] for row in (*answers[:4], trained, shown)]
    found = {(row["id"], row["kind"], row["place"], row["other_id"]) for row in findings(release)}
    assert (ids[3], "shared_opening", "training", ids[4]) in found
    assert {finding for finding in found if finding[1] in audit.LEAKS} == {
        (ids[0], "ngram", "fewshot_demonstrations", ids[5]),
        (ids[1], "exact", "finetuning", ids[4]),
        (ids[2], "exact", "own_conversation", ids[2]),
    }
