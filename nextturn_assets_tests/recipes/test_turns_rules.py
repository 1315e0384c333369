"""The rules of turns that are plain functions."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nextturn_assets.recipes.turns.conversations import alternate
from nextturn_assets.recipes.turns.pieces import Piece, chains_of
from nextturn_assets.recipes.turns.rows import SCHEMA
from nextturn_assets.recipes.turns.splits import SPLITS, splits_at

ROLES = {"u": "user", "a": "assistant", "o": "other"}


def alternated(*chats):
    """A message is its role's first letter and its text, where `*` is not text."""
    lists = [[(ROLES[it[0]], None if it[1:] == "*" else it[1:]) for it in chat] for chat in chats]
    messages = pa.array(lists, SCHEMA.field("messages").type)
    texts, cut = alternate(pc.list_flatten(messages), np.array(list(map(len, chats))))
    return list(zip(texts.to_pylist(), cut.tolist(), strict=True))


@pytest.mark.parametrize(
    ("chat", "texts", "cut"),
    [
        (["oBe kind", "aHello", "a*", "u 1 ", "a2"], [" 1 ", "2"], False),
        (["uhi", "u1", "a2", "o*", "a3", "u4"], ["hi\n\n1", "2\n\n3", "4"], False),
        (["u1", "a2", "u \n", "a3", "u\u3000"], ["1", "2\n\n3"], False),
        (["u1", "a2", "u*", "a3", "u4"], ["1", "2"], True),
        (["u*", "a2", "u3", "a4"], [], True),
        ([], [], False),
    ],
)
def test_messages_are_passed_over_joined_and_cut(chat, texts, cut):
    assert alternated(chat) == [(texts, cut)]


def test_a_chat_is_read_the_same_beside_any_others():
    generator = random.Random(0)
    messages = ["u1", "u2", "a3", "a4", "o5", "u", "a ", "u*", "a*"]
    chats = [generator.choices(messages, k=generator.randrange(8)) for _ in range(200)]
    assert alternated(*chats) == [alternated(chat)[0] for chat in chats]


def chained(*pieces, stem="chat"):
    """A piece is its offset and a letter for each message."""
    made = [Piece(offset, stem, offset, len(text), ord(text[0]), ord(text[-1]), None) for offset, text in pieces]
    return [[piece.offset for piece in chain] for chain in chains_of(made)]


def test_pieces_that_abut_or_share_a_message_are_joined_and_a_gap_parts_them():
    assert chained((0, "ab"), (2, "cd"), (3, "def"), (9, "jk"), (11, "lm")) == [[0, 2, 3], [9, 11]]
    assert chained((14, "ab")) == [[14]]
    assert chained((0, "ab"), (6, "cd")) == [[0], [6]]
    assert chained((14, "ab"), (30, "cd"), (52, "ef"), stem="aQx7Lmw") == [[14], [30], [52]]


def test_ids_that_only_look_like_pieces_are_left_alone():
    assert chained((0, "abcd"), (1, "efgh")) == []
    assert chained((0, "ab"), (1, "cd"), (2, "ef")) == []
    assert chained((0, "ab"), (0, "cd")) == []
    assert chained((120, "ab"), (340, "cd"), (512, "ef")) == []
    assert chained(*((offset, "ab") for offset in range(0, 100, 10))) == []
    assert chains_of([Piece(0, "x", 0, 2, 1, 2, "ada"), Piece(1, "x", 2, 2, 3, 4, "bo")]) == []


def split_names(places):
    return [SPLITS[split] for split in splits_at(np.array(places), 0.05, 0.05)]


def test_only_a_split_that_would_be_empty_takes_the_nearest_key():
    assert split_names([0.9, 0.07, 0.01, 0.11]) == ["train", "validation", "test", "train"]
    assert split_names([0.9, 0.3, 0.5, 0.7]) == ["train", "test", "validation", "train"]
    assert split_names([0.01, 0.04, 0.5, 0.9]) == ["test", "validation", "train", "train"]


def test_any_three_keys_fill_every_split():
    for places in np.random.default_rng(0).random((300, 3)) ** 4:
        assert sorted(split_names(places)) == sorted(SPLITS)
