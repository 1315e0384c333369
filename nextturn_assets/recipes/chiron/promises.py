"""What the chiron card promises."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.promises import Broken, Uncheckable, promise, refute
from nextturn_assets.engine.tables import as_integers, codes_of
from nextturn_assets.recipes.chiron.facts import COUNTS, Facts
from nextturn_assets.recipes.chiron.shares import HELD_OUT, SPLITS, role_sizes, split_sizes
from nextturn_assets.recipes.chiron.writing import reply_path


@promise("No user is in two splits, or twice in one.")
def users_apart(facts: Facts) -> None:
    codes, hashes = codes_of(facts.users)
    refute(hashes.filter(np.bincount(codes) > 1).to_pylist(), "users who appear twice")


@promise("Users are in hash order, with test, val and train taking their stated shares.")
def split_by_hash(facts: Facts) -> None:
    users, sizes = facts.users, [len(facts.user_facts[split]) for split in SPLITS]
    refute(users[1:].filter(pc.less(users[1:], users[:-1])).to_pylist(), "users out of order")
    if sizes != (wanted := split_sizes(len(users), facts.settings)) or len(users) > facts.settings["max_users"]:
        raise Broken(f"test, val and train have {sizes} users; the settings give {wanted}, up to max_users")


@promise("Each history has the stated shares of observations, predictions and held-out tasks.")
def history_shares(facts: Facts) -> None:
    longest = facts.settings["max_comments_per_user"] or np.inf
    for split, users in facts.user_facts.items():
        found = np.column_stack([as_integers(users[count]) for count in COUNTS])
        # Train may have lost predictions, so any history at least as long as what is left may explain a row.
        lengths = np.arange(1, 2 * found.sum(axis=1).max() / facts.settings["observation_ratio"], dtype=np.int64)
        lengths = lengths[(lengths >= min(facts.settings["min_comments"], longest)) & (lengths <= longest)]
        allowed = role_sizes(lengths, facts.settings).tolist() if len(lengths) else []
        if split == "train":
            most = {(seen, held): predicted for seen, predicted, held in allowed}
            least = facts.settings["min_predictions"]
            fits = [least <= predicted <= most.get((seen, held), 0) for seen, predicted, held in found.tolist()]
        else:
            merged = {(seen, predicted + held, 0) for seen, predicted, held in allowed}
            fits = [tuple(counts) in merged for counts in found.tolist()]
        wrong = pc.invert(pc.and_(users["sound"], pa.array(fits)))
        refute(users["user_id_hash"].filter(wrong).to_pylist(), f"users of {split} with other counts")


@promise("Each user's tasks are in time order.")
def time_order(facts: Facts) -> None:
    tasks = facts.tasks
    # Stable, so a user's held-out tasks stay after their predictions.
    tasks = tasks.take(pc.sort_indices(tasks["user"]))
    times = facts.corpus["time"].take(tasks["row"])
    backwards = pc.and_(pc.equal(tasks["user"][1:], tasks["user"][:-1]), pc.less(times[1:], times[:-1]))
    refute(tasks["id"].filter(tasks["row"].is_null()).to_pylist(), "tasks that the source lacks")
    refute(tasks["id"][1:].filter(backwards).to_pylist(), "tasks older than the one before")


@promise("There is no author field, and no name in a mention, profile link or removal notice.")
def no_names(facts: Facts) -> None:
    for split in SPLITS:
        if not pc.all(facts.user_facts[split]["plain"]).as_py():
            raise Broken(f"{split} has a field that the card does not list")
        texts = facts.text_facts[split]
        refute(
            pc.unique(texts["user"].filter(texts["names"])).to_pylist(),
            f"users of {split} whose text names someone",
        )


@promise("No val, test or held-out answer stands in train observations or predictions.")
def answers_withheld(facts: Facts) -> None:
    if not facts.settings["withhold_answers"]:
        raise Uncheckable("Not promised: withhold_answers is off.")
    corpus, tasks, train = facts.corpus, facts.tasks.filter(facts.tasks["row"].is_valid()), facts.text_facts["train"]
    answers, predictions = tasks.filter(tasks["is_answer"]), tasks.filter(pc.invert(tasks["is_answer"]))
    # People do repeat each other, so a text only counts if no other utterance has it.
    is_answer = np.zeros(len(corpus), dtype=bool)
    is_answer[as_integers(answers["row"])] = True
    trained = train["hash"].filter(pc.not_equal(train["role"], HELD_OUT))
    suspects = answers.filter(pc.is_in(answers["hash"], trained))
    copied = pc.invert(pc.is_in(suspects["hash"], corpus["text_hash"].filter(~is_answer)))
    refute(suspects["id"].filter(copied).to_pylist(), "answers that stand in train")

    parents, threads = as_integers(corpus["parent"]).data, as_integers(corpus["thread"]).data
    answer_rows, leaks = set(np.flatnonzero(is_answer).tolist()), []
    columns = (predictions[name].to_pylist() for name in ("id", "row", "markers", "quotes"))
    for id, row, markers, quotes in zip(*columns, strict=True):
        path, _ = reply_path(row, threads[row], parents, facts.settings["max_context_comments"])
        replies = parents[row] in answer_rows and threads[parents[row]] == threads[row]
        if len(answer_rows.intersection(path)) > markers or (quotes and replies):
            leaks.append(id)
    refute(leaks, "train predictions that show or quote an answer")


PROMISES = (users_apart, split_by_hash, history_shares, time_order, no_names, answers_withheld)
