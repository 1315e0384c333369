"""Writes each planned comment as an observation or a task, with the answers withheld from what is trained on."""

from collections import defaultdict
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.chiron import template
from nextturn_assets.chiron.cleaning import COMMENT_WITHHELD, QUOTE_WITHHELD, post_body
from nextturn_assets.store.tables import Ints, Shards, ints
from nextturn_assets.store.work import Tables, Work

SHARD_COMMENTS = 6000
QUOTE_LENGTH = 40


def run(work: Work, *, max_context_comments: int, withhold_answers: bool) -> None:
    plan = work.input("chiron_user_splits")
    # Thread by thread, so that a shard reads each post and answer once.
    order = np.argsort(ints(plan.read(["thread"])["thread"]), kind="stable")
    work.map(
        _write,
        (order[start : start + SHARD_COMMENTS] for start in range(0, len(order), SHARD_COMMENTS)),
        plan=plan,
        comments=work.input("chiron_comments"),
        titles=work.input("chiron_comments", "titles"),
        utterances=work.input("chiron_utterances"),
        depth=max_context_comments,
        withhold=withhold_answers,
    )


def reply_path(row: int, thread: int, parents: memoryview, depth: int) -> tuple[list[int], bool]:
    """The nearest comments above one, from the top down, and whether they reach the post."""
    path: list[int] = []
    parent = parents[row]
    while (
        parent != thread and 0 <= parent < len(parents) and parent != row and parent not in path and len(path) < depth
    ):
        path.append(parent)
        parent = parents[parent]
    return path[::-1], parent == thread


def without_quotes(text: str, answers: str, replies_to_answer: bool) -> str:
    """`answers` holds the thread's answers, joined by line breaks."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if len(line) >= QUOTE_LENGTH or replies_to_answer:
            opening = line.lstrip(' >*"')[:QUOTE_LENGTH]
            repeats = len(opening) == QUOTE_LENGTH and opening in answers
            if repeats or (replies_to_answer and line.lstrip(" ").startswith(">")):
                lines[number] = QUOTE_WITHHELD
    return "\n".join(lines) if QUOTE_WITHHELD in lines else text


def _write(
    places: Ints, plan: Shards, comments: Shards, titles: Shards, utterances: Shards, depth: int, withhold: bool
) -> Tables:
    everyone, index = plan.mapped(), comments.mapped()
    planned, all_threads = everyone.take(places), ints(index["thread"])
    parents, threads = ints(index["parent"]).data, all_threads.data
    rows, roles = planned["row"].to_pylist(), planned["role"].to_pylist()
    guarded = pc.and_(pc.equal(planned["split"], "train"), pc.and_not(withhold, planned["is_answer"])).to_pylist()
    paths = {
        row: reply_path(row, threads[row], parents, depth)
        for row, role in zip(rows, roles, strict=True)
        if role != "observation"
    }

    posts = [threads[row] for row in paths if threads[row] < len(parents)]
    shown_rows = np.unique([*rows, *posts, *(row for path, _ in paths.values() for row in path)])
    answer_rows = ints(everyone["row"])[np.asarray(everyone["is_answer"], dtype=bool)]
    answer_rows = answer_rows[np.isin(all_threads[answer_rows], all_threads[shown_rows])]
    needed = np.union1d(shown_rows, answer_rows)
    found = utterances.take(index["position"].take(needed), ["text", "author"])
    text: dict[int, str] = dict(zip(needed.tolist(), found["text"].to_pylist(), strict=True))
    author: dict[int, str] = dict(zip(needed.tolist(), found["author"].to_pylist(), strict=True))
    title_rows = ints(index["title"])[rows]
    own_titles = titles.mapped()["title"].take(pa.array(title_rows, mask=title_rows < 0)).fill_null("").to_pylist()

    answers = set(answer_rows.tolist())
    by_thread = defaultdict(list)
    for row in answers:
        by_thread[threads[row]].append(text[row])
    answer_texts = {thread: "\n".join(texts) for thread, texts in by_thread.items()}

    def replies_to_answer(row: int) -> bool:
        return parents[row] in answers and threads[parents[row]] == threads[row]

    @cache
    def withheld(row: int) -> str:
        if row in answers:
            return COMMENT_WITHHELD
        if threads[row] not in answer_texts:
            return text[row]
        return without_quotes(text[row], answer_texts[threads[row]], replies_to_answer(row))

    @cache
    def body(post: int, guard: bool) -> str:
        # A thread may be rooted at a comment, and that comment may be an answer.
        return COMMENT_WITHHELD if guard and post in answers else post_body(text.get(post, ""))

    questions: list[str | None] = []
    texts, trainable = [], []
    for row, title, guard in zip(rows, own_titles, guarded, strict=True):
        shown = withheld if guard else text.__getitem__
        if row in paths:
            (path, complete), post = paths[row], -1 if threads[row] == row else threads[row]
            turns = [(author[above], shown(above)) for above in path]
            questions.append(
                template.question(author[row], title, author.get(post, ""), body(post, guard), turns, complete)
            )
            texts.append(shown(row))
            trainable.append(not guard or (texts[-1] == text[row] and not replies_to_answer(row)))
        else:
            questions.append(None)
            texts.append(template.observation(title, shown(row)))
            trainable.append(True)
    columns = {"text": pa.array(texts, pa.string()), "question": pa.array(questions, pa.string())}
    return {"rows": pa.table({**columns, "trainable": trainable, "plan_row": places})}
