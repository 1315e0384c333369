"""Finds the conversations that repeat a validation target."""

import numpy as np
import pyarrow.compute as pc

from nextturn_assets.engine.tables import Column, Ints, as_array, as_integers
from nextturn_assets.steps.overlap import RunSet, runs_of
from nextturn_assets.steps.words import hash_words


def target_runs(targets: Column) -> RunSet:
    return RunSet.of([runs_of(hash_words(as_array(targets)))])


def repeated_target(turns: Column, answers: RunSet) -> Ints:
    """For each conversation, a target that one of its messages shares a run with, or -1."""
    found = np.full(len(turns), -1)
    in_message = answers.answer_in(hash_words(as_array(pc.list_flatten(turns))))
    np.maximum.at(found, as_integers(pc.list_parent_indices(turns)), in_message)
    return found
