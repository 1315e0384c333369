"""chiron's rules for one text, against patterns that state them plainly but backtrack on awkward input."""

import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import usual_chiron
from nextturn_assets.recipes.chiron.cleaning import Members, clean, mask_members, own_words, post_body
from nextturn_assets.recipes.chiron.withholding import Lines, answer_hashes
from nextturn_assets.steps.overlap import RunSet

HELLO, GOODBYE = "> *Hello, users of CMV!", "Happy CMVing!*"


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("&amp;gt; &lt;b&gt; &quot;", "&gt; <b> &quot;"),
        ("/u/some_one, U/Some\\_One and menu/items", "/u/[user], U/[user] and menu/items"),
        ("https://reddit.com/user/abc-d/x /wiki/user/abc", "https://reddit.com/user/[user]/x /wiki/user/[user]"),
        ("Sorry a_b, your comment has been removed:", "Sorry [user], your comment has been removed:"),
        ("Sorry mate, your point is weak. ", "Sorry mate, your point is weak. "),
        ('[quote="ann, post:3"]Hm[/quote] [quote=open\n]', "[quote]Hm[/quote] [quote=open\n]"),
    ],
)
def test_cleaning(raw, cleaned):
    assert clean(raw) == cleaned


def test_only_members_are_masked():
    text = "@ann, @A.B-C. and @property, me@ann.org, @annie"
    assert mask_members(text, Members(["Ann", "a.b-c"])) == "@[user], @[user]. and @property, me@ann.org, @annie"


@given(made_of("[quote=", "]", "\n", "u/", "/wiki/user/", "é", "abc", "&amp;", "&gt;", "lt;", " "))
def test_cleaning_equals_the_plain_patterns(text):
    assert clean(text) == usual_chiron.tidy(text)


@given(made_of(HELLO, GOODBYE, "___", "-*", " ", "\n", "\u00a0", "a"))
def test_the_footer_is_cut_as_the_plain_pattern_cuts_it(text):
    assert post_body(text) == usual_chiron.FOOTER.sub("", text).strip()


@given(made_of("[quote]", "[/quote]", ">", " ", "\n", "\n>", "a"))
def test_own_words_equal_the_plain_pattern(text):
    assert own_words(text) == re.sub(r"(?m)^ *>.*|\[quote](?s:.*?)\[/quote]", "", text)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (post_body, f"{HELLO}{GOODBYE}" + "_" * 2_000_000),
        (post_body, GOODBYE + HELLO * 200_000),
        (clean, "[quote=" * 300_000),
        (own_words, "[/quote]" + "[quote]" * 300_000),
    ],
    ids=["rules", "footers", "quote names", "quotes"],
)
def test_what_is_never_closed_is_left_alone_at_any_length(rule, text):
    """The plain patterns would take hours over these."""
    assert rule(text) == text.removeprefix(HELLO + GOODBYE)


LONG = "one two three four five six seven eight nine ten eleven twelve thirteen"


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (f"Before.\n{LONG.upper()}!\nAfter.", [1]),
        ("So: one two three four five six\n--\nseven eight nine ten eleven twelve thirteen\nAfter.", [0, 2]),
        (LONG.removesuffix(" thirteen"), []),
        ("Before.\nThat is a fair point.", [1]),
        ("That is\n\na fair point", [0, 2]),
        ("That is a fair point, but no.", []),
        ("Thank you so much", []),
    ],
)
def test_which_lines_repeat_an_answer(text, hidden):
    answers = RunSet.of([answer_hashes(pa.array([LONG, "that is a fair point", "Thank you so much"]))])
    assert Lines.of(pa.array([text])).repeating(answers).nonzero()[0].tolist() == hidden
