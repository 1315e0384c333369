"""What the turns card promises."""

import numpy as np
import pyarrow.compute as pc

from nextturn_assets.engine.promises import Uncheckable, promise, refute
from nextturn_assets.engine.tables import Column, Ints, Mask, as_integers, codes_of, list_lengths, offsets_of
from nextturn_assets.recipes.turns.facts import Facts
from nextturn_assets.recipes.turns.records import HASH_LENGTH
from nextturn_assets.recipes.turns.task_turns import task_ids


def _refute_rows(facts: Facts, offending: Column | Mask, what: str) -> None:
    refute(facts.rows["conversation_id"].filter(offending).to_pylist(), f"conversations {what}")


def _repeated(values: Ints) -> Mask:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    repeated: Mask = counts[which] > 1
    return repeated


@promise("Messages alternate from a human one, none is blank, and each task is a human message after an answer.")
def messages_alternate(facts: Facts) -> None:
    _refute_rows(facts, facts.rows["misshapen"], "of another shape")


@promise("No conversation has another's id, equals another or is the opening of a longer one.")
def no_copies(facts: Facts) -> None:
    _refute_rows(facts, _repeated(codes_of(facts.rows["conversation_id"])[0]), "that share an id")
    prefixes, copied = facts.prefixes, np.zeros(len(facts.rows), dtype=bool)
    copied[prefixes.owners[prefixes.whole]] = _repeated(prefixes.hashes.view(np.int64))[prefixes.whole]
    _refute_rows(facts, copied, "that another holds whole")


@promise("A message that branches of a conversation share is a task only once.")
def tasks_once(facts: Facts) -> None:
    prefixes, rows = facts.prefixes, facts.rows
    firsts = offsets_of(as_integers(rows["length"]))
    tasks = np.repeat(firsts[:-1], list_lengths(rows["task_turns"]))
    tasks += 2 * (as_integers(pc.list_flatten(rows["task_turns"])) - 1)
    asked = np.flatnonzero(np.isin(firsts[prefixes.owners] + prefixes.indices, tasks))
    twice = asked[_repeated(prefixes.hashes.view(np.int64)[asked])]
    ids = task_ids(rows["conversation_id"].take(prefixes.owners[twice]), prefixes.indices[twice] // 2 + 1)
    refute(ids.to_pylist(), "tasks that are asked twice")


@promise("A person's conversations are all in one split, and so are the pieces and branches of a conversation.")
def people_apart(facts: Facts) -> None:
    splits, _ = codes_of(facts.rows["split"])
    for key in ("user_id_hash", "group_id"):
        codes, distinct = codes_of(facts.rows[key])
        a_split = np.empty(len(distinct) + 1, np.int64)
        a_split[codes] = splits
        _refute_rows(facts, (codes >= 0) & (a_split[codes] != splits), f"whose {key} is in another split too")


@promise("No task of `validation` or `test` shares 13 words in a row with any text of `train`.")
def answers_out_of_training(facts: Facts) -> None:
    refute(facts.leaked, "tasks that share a run with train")


@promise("People are named by a hash alone.")
def users_hashed(facts: Facts) -> None:
    hashed = pc.match_substring_regex(facts.rows["user_id_hash"], f"^[0-9a-f]{{{HASH_LENGTH}}}$")
    _refute_rows(facts, pc.invert(hashed), "whose user_id_hash is no hash")


@promise(
    "No message or profile holds an e-mail or IP address, telephone or card number or credential that nextturn knows."
)
def personal_data_scrubbed(facts: Facts) -> None:
    if not facts.settings["scrub"]:
        raise Uncheckable("`scrub` is off")
    _refute_rows(facts, facts.rows["personal"], "with personal data")


@promise("Every conversation is marked with the chosen language.")
def in_language(facts: Facts) -> None:
    if not (language := facts.settings["language"]):
        raise Uncheckable("every language is kept")
    _refute_rows(facts, pc.not_equal(facts.rows["language"], language).fill_null(True), "in another language")


PROMISES = (
    messages_alternate,
    no_copies,
    tasks_once,
    people_apart,
    answers_out_of_training,
    users_hashed,
    personal_data_scrubbed,
    in_language,
)
