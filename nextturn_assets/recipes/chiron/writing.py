"""Writes each planned comment as an observation or a task, with the answers withheld from what is trained on."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import Ints, Shards, as_integers
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.recipes.chiron import template
from nextturn_assets.recipes.chiron.cleaning import COMMENT_WITHHELD, QUOTE_WITHHELD, post_body

SHARD_COMMENTS = 6000
QUOTE_LENGTH = 40
_WRITTEN = pa.schema({"text": pa.string(), "question": pa.string(), "trainable": pa.bool_(), "plan_row": pa.int64()})


@stage(row="a comment written as an observation, or as a question with its answer")
def chiron_tasks(
    work: Work,
    chiron_user_splits: Entry,
    chiron_comments: Entry,
    chiron_utterances: Entry,
    *,
    max_context_comments: int,
    withhold_answers: bool,
) -> None:
    plan = chiron_user_splits.rows
    # Thread by thread, so that a shard reads each post and answer once.
    order = np.argsort(as_integers(plan.read(["thread"])["thread"]), kind="stable")
    work.map(
        _write,
        (order[start : start + SHARD_COMMENTS] for start in range(0, len(order), SHARD_COMMENTS)),
        plan=plan,
        comments=chiron_comments.rows,
        titles=chiron_comments.tables("titles"),
        utterances=chiron_utterances.rows,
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


class _Texts:
    """The text and author of the utterances that one shard shows, and of the answers in their threads."""

    def __init__(self, shown: Ints, plan: pa.Table, index: pa.Table, utterances: Shards) -> None:
        threads = as_integers(index["thread"])
        self.parents, self.threads = as_integers(index["parent"]).data, threads.data
        answers = as_integers(plan["row"])[np.asarray(plan["is_answer"], dtype=bool)]
        answers = answers[np.isin(threads[answers], threads[shown])]
        needed = np.union1d(shown, answers)
        found = utterances.take(index["position"].take(needed), ["text", "author"])
        self.text: dict[int, str] = dict(zip(needed.tolist(), found["text"].to_pylist(), strict=True))
        self.author: dict[int, str] = dict(zip(needed.tolist(), found["author"].to_pylist(), strict=True))
        self.answers = set(answers.tolist())
        by_thread = defaultdict(list)
        for row in self.answers:
            by_thread[self.threads[row]].append(self.text[row])
        self._answer_texts = {thread: "\n".join(texts) for thread, texts in by_thread.items()}
        self._withheld = dict.fromkeys(self.answers, COMMENT_WITHHELD)

    def replies_to_answer(self, row: int) -> bool:
        return self.parents[row] in self.answers and self.threads[self.parents[row]] == self.threads[row]

    def shown(self, row: int, guarded: bool) -> str:
        if not guarded or self.threads[row] not in self._answer_texts:
            return self.text[row]
        if row not in self._withheld:
            answers = self._answer_texts[self.threads[row]]
            self._withheld[row] = without_quotes(self.text[row], answers, self.replies_to_answer(row))
        return self._withheld[row]

    def question(self, row: int, title: str, path: list[int], complete: bool, guarded: bool) -> str:
        # A thread may be rooted at a comment, and that comment may be an answer, even this one.
        post = -1 if self.threads[row] == row else self.threads[row]
        body = COMMENT_WITHHELD if guarded and post in self.answers else post_body(self.text.get(post, ""))
        turns = [(self.author[above], self.shown(above, guarded)) for above in path]
        return template.question(self.author[row], title, self.author.get(post, ""), body, turns, complete)


def _write(
    places: Ints, plan: Shards, comments: Shards, titles: Shards, utterances: Shards, depth: int, withhold: bool
) -> Tables:
    everyone, index = plan.mapped(), comments.mapped()
    planned, parents, threads = (
        everyone.take(places),
        as_integers(index["parent"]).data,
        as_integers(index["thread"]).data,
    )
    rows = planned["row"].to_pylist()
    tasks = planned["row"].filter(pc.not_equal(planned["role"], "observation")).to_pylist()
    paths = {row: reply_path(row, threads[row], parents, depth) for row in tasks}
    posts = [threads[row] for row in tasks if threads[row] < len(parents)]
    context = (row for path, _ in paths.values() for row in path)
    texts = _Texts(np.unique([*rows, *posts, *context]), everyone, index, utterances)

    title_rows = as_integers(index["title"])[rows]
    own_titles = titles.mapped()["title"].take(pa.array(title_rows, mask=title_rows < 0)).fill_null("").to_pylist()
    guards = pc.and_(pc.equal(planned["split"], "train"), pc.and_not(withhold, planned["is_answer"])).to_pylist()
    written: list[tuple[str, str | None, bool]] = []
    for row, title, guarded in zip(rows, own_titles, guards, strict=True):
        text = texts.shown(row, guarded)
        if row in paths:
            trainable = not guarded or (text == texts.text[row] and not texts.replies_to_answer(row))
            written.append((text, texts.question(row, title, *paths[row], guarded), trainable))
        else:
            written.append((template.observation(title, text), None, True))
    return {"rows": pa.table([*map(list, zip(*written, strict=True)), places], schema=_WRITTEN)}
