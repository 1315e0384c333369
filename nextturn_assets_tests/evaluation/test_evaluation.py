"""Prompts, scores, baselines, endpoints and the audit."""

import json
import random
import shutil
import subprocess
import threading
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from benchmarks import layouts
from benchmarks.inputs import ENGLISH
from nextturn_assets import NextturnError, rouge_l
from nextturn_assets.evaluation import audit as auditing
from nextturn_assets.evaluation.intervals import ratio_by_user
from nextturn_assets.evaluation.rouge import words_of
from nextturn_assets.evaluation.score import score
from nextturn_assets.evaluation.tasks import tasks_of
from nextturn_assets.release.manifest import Release
from nextturn_assets.steps.overlap import RUN_WORDS, prints_of
from nextturn_assets.steps.tokens import count_tokens
from nextturn_assets_tests.loopback import Server
from nextturn_assets_tests.support import (
    DEFAULT_CHIRON,
    SAMPLE_TOKENIZER,
    comment,
    eventually,
    json_lines,
)

GOOGLE = RougeScorer(["rougeL"])
phrases = st.lists(
    st.sampled_from(["a", "B", "the", "1", "x_y", "İ", "K", " ", " ", "\n", "'"]) | st.text(max_size=3)
).map("".join)


@given(phrases, phrases)
def test_rouge_equals_googles(output, truth):
    assert rouge_l(output, truth, "rouge-score") == pytest.approx(GOOGLE.score(truth, output)["rougeL"].fmeasure)
    output, truth = (text.encode("ascii", "ignore").decode() for text in (output, truth))
    assert (
        rouge_l(output + " …", truth)
        == rouge_l(output, truth)
        == pytest.approx(GOOGLE.score(truth, output)["rougeL"].fmeasure)
    )


def test_words_and_tags():
    assert words_of("Café’s नमस्ते 日本語abc x_2") == ["café", "s", "नमस्ते", "日", "本", "語", "abc", "x", "2"]
    assert rouge_l("<comment>no</comment> so <comment>yes sir</comment> <comment>", "Yes, sir!") == 1
    assert rouge_l("<comment>yes", "yes") == pytest.approx(2 / 3)
    assert rouge_l("<comment></comment> yes", "yes") == 0


def test_the_interval_resamples_users_and_is_seeded():
    users, scores = ["a"] * 500 + ["b"] * 500, [1] * 500 + [0] * 500
    assert ratio_by_user(users, scores, [1] * 1000, 1) == (0.5, [0, 1])
    many = (range(400), [number % 7 for number in range(400)], [1] * 400)
    mean, (low, high) = ratio_by_user(*many, 1)
    assert high - low == pytest.approx(2 * 1.96 * 2 / 20, rel=0.1) and low < mean < high
    assert ratio_by_user(*many, 1) == ratio_by_user(*many, 1) != ratio_by_user(*many, 2)


def answer_file(path, answers):
    return layouts.write_records(path, [{"id": id, "output": output} for id, output in answers])


def test_score_counts_means_and_pairs(sample, tmp_path):
    tasks = list(tasks_of(sample.release("followups"), "validation"))
    outputs = [f"<comment>{tasks[0].target}</comment>", tasks[1].target, "<comment> </comment>", None]
    file = answer_file(tmp_path / "a.jsonl", zip([int(task.id) for task in tasks], outputs, strict=False))
    perfect = answer_file(tmp_path / "b.jsonl", [(task.id, task.target) for task in tasks])
    report, sizes = sample.json("score", "followups", file, "--against", perfect), Counter(task.user for task in tasks)
    assert [report[key] for key in ("missing", "empty", "untagged")] == [len(tasks) - 4, 2, 1]
    assert report["rouge_l_f1"] == pytest.approx(2 / len(tasks))
    assert report["user_mean"] == pytest.approx(sum(1 / sizes[task.user] for task in tasks[:2]) / len(sizes))
    assert report["difference"]["rouge_l_f1"] == pytest.approx(2 / len(tasks) - 1)
    assert [report["difference"][key] for key in ("wins", "ties", "losses")] == [0, 2, len(tasks) - 2]


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.jsonl", '\ufeff{"ID": " t1_c37", "Output": "%s"}\r\n\r\n'),
        ("a.json", '[\n {"id": "t1_c37", "output": "%s", "model": "m"}\n]'),
        ("a.csv", "My answers\r\nId;Output\r\nt1_c37;%s\r\n;\r\n"),
    ],
)
def test_answer_files_as_people_save_them(sample, tmp_path, name, template):
    release = sample.release("chiron")
    (file := tmp_path / name).write_bytes((template % next(tasks_of(release, "val")).target).encode())
    assert score(release, "val", file)["rouge_l_f1"] == 0.5


@pytest.mark.parametrize(
    ("ids", "message"), [(["t1_c37", "t1_zz"], "not in val: 't1_zz'"), (["t1_c37"] * 2, "answer for 't1_c37'")]
)
def test_unknown_and_repeated_ids_are_refused(sample, tmp_path, ids, message):
    with pytest.raises(NextturnError, match=message):
        score(sample.release("chiron"), "val", answer_file(tmp_path / "a.jsonl", [(id, "x") for id in ids]))


def lines(bench, *arguments):
    return json_lines(bench.cli(*arguments).stdout)


def test_prompts_and_their_controls(sample):
    rows = sample.rows("followups", "validation")
    assert lines(sample, "prompts", "followups") == [
        {"id": row["conversation_id"], "prompt": row["prompt"]} for row in rows
    ]
    users = sample.rows("chiron", "train")
    for history in ("own", "none", "other"):
        prompts = {
            it["id"]: it["prompt"]
            for it in lines(sample, "prompts", "chiron", "--split", "train", "--history", history)
        }
        for user in users:
            for id, task in zip(user["extra_info"]["prediction_comment_ids"], user["predictions"], strict=True):
                shown = [other for other in users if all(f"- {it}\n" in prompts[id] for it in other["observations"])]
                assert task["question"] in prompts[id] and task["ground_truth"] not in prompts[id]
                assert (len(shown), user in shown) == (history != "none", history == "own")


def test_a_token_limit_drops_the_oldest_observations_first(sample):
    task = next(tasks_of(sample.release("chiron"), "val"))
    whole = int(count_tokens(SAMPLE_TOKENIZER, [task.prompt])[0])
    for limit, kept in ((whole, len(task.history)), (whole - 1, len(task.history) - 1), (130, 0)):
        prompt = lines(sample, "prompts", "chiron", "--max-tokens", limit)[0]["prompt"]
        assert count_tokens(SAMPLE_TOKENIZER, [prompt])[0] <= limit
        assert [it for it in task.history if it in prompt] == list(task.history[len(task.history) - kept :])
        assert (task.question in prompt) == bool(kept)
    assert "no room" in sample.cli("prompts", "chiron", "--max-tokens", 5, ok=False).stderr


def test_the_training_export_skips_what_touches_an_answer(sample, tmp_path):
    tasks = list(tasks_of(sample.release("chiron"), "train"))
    touching = [task for task in tasks if "withheld]\n\nWrite" in task.question or "withheld" in task.target]
    examples = lines(sample, "export", "chiron", "--format", "chat")
    assert touching and [(it["id"], it["messages"][1]["content"]) for it in examples] == [
        (task.id, f"<comment>{task.target}</comment>") for task in tasks if task not in touching
    ]
    trained = [it["id"] for it in lines(sample, "export", "followups", "--format", "chat")]
    assert trained == [row["conversation_id"] for row in sample.rows("followups", "finetuning")]
    (mine := tmp_path / "mine.jsonl").write_text("mine")
    for command in (("export",), ("generate", "--baseline", "stranger")):
        assert "exists" in sample.cli(*command, "chiron", "-o", mine, ok=False).stderr
    assert mine.read_text() == "mine"


def test_baselines(sample):
    def outputs(dataset, name, split):
        return [it["output"][9:-10] for it in lines(sample, "generate", dataset, "--baseline", name, "--split", split)]

    rows = sample.rows("followups", "validation")
    assert outputs("followups", "previous-turn", "validation") == [row["messages"][-1]["content"] for row in rows]
    assert (
        outputs("chiron", "previous-turn", "val")[0]
        == "Not every child has a keyboard at home. A pencil works for everyone."
    )
    tasks = list(tasks_of(sample.release("chiron"), "train"))
    everyone = {text for task in tasks for text in task.own_texts}
    for name, own in (("own-random", True), ("stranger", False)):
        found = outputs("chiron", name, "train")
        assert set(found) <= everyone and {text in task.own_texts for task, text in zip(tasks, found, strict=True)} == {
            own
        }
    for task, text in zip(tasks, outputs("chiron", "own-similar", "train"), strict=True):
        turn = set(words_of(task.previous_turn))
        likeness = {it: len(turn & set(words_of(it))) / len(turn | set(words_of(it))) for it in task.own_texts}
        assert likeness[text] == max(likeness.values())


@pytest.mark.parametrize(("dataset", "split"), [("followups", "validation"), ("chiron", "train")])
def test_an_endpoint_that_throttles_fails_and_is_interrupted(sample, tmp_path, monkeypatch, dataset, split):
    truths = {task.chat_prompt: task.target for task in tasks_of(sample.release(dataset), split)}
    answered, state, ended, lock = [], {"until": 2, "then": "fail"}, threading.Event(), threading.Lock()

    def answer(_, __, request):
        prompt = json.loads(request.body)["messages"][0]["content"]
        with lock:
            if request.headers["Authorization"] == "Bearer sk-invented" and len(answered) < state["until"]:
                answered.append(prompt)
                return 200, {}, {"choices": [{"message": {"content": f"<comment>{truths[prompt]}</comment>"}}]}
        if state["then"] == "hang":
            ended.wait(120)
        return 401, {}, {"error": {"message": "sk-invented is refused"}}

    monkeypatch.setenv("OPENAI_API_KEY", "sk-invented")
    file = tmp_path / "answers.jsonl"
    with Server(answer) as server:
        command = (
            "generate",
            dataset,
            "--split",
            split,
            "--endpoint",
            server.url,
            "--concurrency",
            "2",
            "-o",
            file,
            "--model",
        )
        server.faults += [("POST", "chat", 429), ("POST", "chat", 500)]
        assert "[key] is refused" in sample.cli(*command, "m", ok=False).stderr
        assert len(json_lines(file.read_text("utf-8"))) == 2 and not server.faults
        state |= {"until": 4, "then": "hang"}
        with subprocess.Popen(["nextturn", *command, "m"], cwd=sample.folder) as interrupted:
            eventually(lambda: file.read_bytes().count(b"\n") == 4)
            assert "Another run" in sample.cli(*command, "m", ok=False).stderr
            interrupted.kill()
        ended.set()
        with file.open("a") as half:
            half.write('{"id": "t1')
        assert "model 'm'" in sample.cli(*command, "other", ok=False).stderr
        state["until"] = len(truths)
        sample.cli(*command, "m")
    assert sorted(answered) == sorted(truths)
    assert sample.json("score", dataset, file, "--split", split)["rouge_l_f1"] == 1


def test_answers_to_another_release_are_neither_added_to_nor_scored(bench):
    command = ("generate", "chiron", "--baseline", "own-random", "-o", "a.jsonl")
    bench.build("chiron")
    bench.cli(*command)
    old = bench.release("chiron").id
    bench.set("chiron", max_context_comments=1).build("chiron")
    assert old in bench.cli(*command, ok=False).stderr
    assert f"--release {old}" in bench.cli("score", "chiron", "a.jsonl", ok=False).stderr
    assert bench.json("score", "chiron", "a.jsonl", "--release", old)["missing"] == 0


@given(
    st.lists(
        st.lists(
            st.sampled_from(["a", "B,", "b", "é", "É’", "\n", "日本", "x日", "lengthy-extraordinarily"]), max_size=30
        ),
        min_size=1,
    )
)
def test_word_runs_have_equal_hashes_just_when_they_are_equal(texts):
    texts = [" ".join(words) for words in texts]
    runs = [
        tuple(words[at : at + RUN_WORDS]) for words in map(words_of, texts) for at in range(len(words) - RUN_WORDS + 1)
    ]
    hashes = prints_of(texts + texts, by_line=True).runs.tolist()
    assert len(set(zip(runs + runs, hashes, strict=True))) == len(set(runs)) == len(set(hashes))


VOCABULARY = sorted({word for sentence in ENGLISH for word in words_of(sentence) if word.isalpha()})


def unique_text(rng, words=24):
    return " ".join(f"{rng.choice(('the', 'and', 'with'))} {word}" for word in rng.sample(VOCABULARY, words // 2)) + "."


def leaks(bench, dataset):
    bench.build(dataset)
    rows = auditing.audit(bench.release(dataset))[0].to_pylist()
    return {(row["id"], row["kind"], row["place"], row["other_id"]) for row in rows if row["kind"] in auditing.LEAKS}


def reworded(text, words=RUN_WORDS):
    return f"Someone said: {', '.join(text.upper().split()[5 : 5 + words])}, which is odd."


def test_the_audit_finds_what_is_planted_in_chiron_and_nothing_else(bench, monkeypatch):
    monkeypatch.setattr(auditing, "_BATCH", 7)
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
        f"c{val}x2": text[f"c{test}x7"],
    }
    bench.use("chiron", "forum.jsonl", [row | {"text": plants.get(id, row["text"])} for id, row in rows.items()])
    assert leaks(bench, "chiron") == {
        (f"c{val}x9", "exact", "train_observations", fates[train]["user_id_hash"]),
        (f"c{test}x9", "ngram", "train_predictions", f"c{train}x7"),
        (f"c{train}x9", "exact", "own_question", f"c{train}x9"),
        (f"c{test}x8", "ngram", "own_observations", fates[test]["user_id_hash"]),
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
    found = {(row["id"], row["kind"], row["place"], row["other_id"]) for row in auditing.audit(release)[0].to_pylist()}
    assert (ids[3], "shared_opening", "training", ids[4]) in found
    assert {finding for finding in found if finding[1] in auditing.LEAKS} == {
        (ids[0], "ngram", "fewshot_demonstrations", ids[5]),
        (ids[1], "exact", "finetuning", ids[4]),
        (ids[2], "exact", "own_conversation", ids[2]),
    }
