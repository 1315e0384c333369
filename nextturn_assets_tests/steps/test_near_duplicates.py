import random
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from nextturn_assets.engine.work import scratch_work
from nextturn_assets.steps import near_duplicates as step
from nextturn_assets.steps.words import hash_words


def views(rows):
    return [hash_words(column) for column in rows.columns]


def found_in(*columns, shards=3):
    """Each dropped row's keeper."""
    table = pa.table({str(number): column for number, column in enumerate(columns)})
    ties = np.argsort(np.argsort(columns[0], kind="stable"))
    with scratch_work({}) as work:
        for part in np.array_split(np.arange(len(table)), shards):
            work.save(rows=table.take(part))
        found = step.near_duplicates(work, work.output(), np.arange(len(table)), ties, views)
    return {pair.dropped: pair.kept for pair in found}


def words(generator, count):
    return [f"w{generator.randrange(10**9)}" for _ in range(count)]


def jaccard(one, other):
    left, right = ({*zip(*(text.split()[start:] for start in range(5)), strict=False)} for text in (one, other))
    return len(left & right) / len(left | right)


@pytest.fixture
def comparisons(monkeypatch):
    calls, similarity = [], step._similarity
    monkeypatch.setattr(step, "_similarity", lambda *sets: calls.append(1) or similarity(*sets))
    return calls


def test_the_threshold_is_exact_and_the_longest_stays():
    text = words(random.Random(0), 104)
    assert found_in([" ".join(text[:84]), " ".join(text).upper()]) == {0: 1}
    assert found_in([" ".join(text[:83]), " ".join(text)]) == {}


def test_a_row_that_is_only_like_a_dropped_one_stays():
    text = words(random.Random(0), 104)
    assert found_in([" ".join(text[:length]) for length in (104, 90, 76)]) == {1: 0}


def test_rows_must_be_alike_in_every_view():
    whole = [" ".join(words(random.Random(0), 100))] * 3
    assert found_in(whole, ["Thanks!", "why", "thanks"]) == {2: 0}
    assert found_in(["🙂", "🙁"]) == {}


@pytest.mark.parametrize("shingles", [5, 20, 100, 500])
def test_minhash_proposes_99_in_100_pairs_that_are_just_at_the_threshold(shingles):
    generator = random.Random(shingles)
    texts = [[words(generator, shingles + 4) for _ in range(300)] for _ in range(2)]
    long, short = (
        step.bands_of([hash_words(pa.array([" ".join(text[:length]) for text in view])) for view in texts])
        for length in (None, shingles * 4 // 5 + 4)
    )
    assert (long == short).any(axis=1).mean() >= 0.99


def test_the_result_is_that_of_comparing_every_pair_in_any_order():
    generator, texts = random.Random(1), []
    for _ in range(25):
        original = words(generator, generator.randint(20, 150))
        for _ in range(5):
            text = original[: generator.randint(len(original) * 3 // 4, len(original))]
            text[generator.randrange(len(text))] = words(generator, 1)[0]
            texts.append(" ".join(text))
    staying = set(texts)
    for longer, shorter in combinations(sorted(texts, key=lambda text: (-len(text.split()), text)), 2):
        if longer in staying and jaccard(longer, shorter) >= 0.8:
            staying.discard(shorter)
    assert 25 < len(staying) < 110
    results = []
    for shards in (1, 7):
        generator.shuffle(texts)
        results.append({texts[dropped]: texts[kept] for dropped, kept in found_in(texts, shards=shards).items()})
    assert results[0] == results[1]
    assert set(texts) - results[0].keys() == staying
    assert all(kept in staying and jaccard(dropped, kept) >= 0.8 for dropped, kept in results[0].items())


def test_mutual_near_copies_take_one_comparison_each(comparisons):
    template = " ".join(words(random.Random(0), 80))
    assert len(found_in([f"{template} {number}" for number in range(2000)])) == len(comparisons) == 1999


def test_copies_are_found_in_a_crowd_from_one_template_at_a_bounded_cost(comparisons):
    generator = random.Random(0)
    template = words(generator, 74)
    crowd = [" ".join(template + words(generator, 15)) for _ in range(500)]
    found = found_in(crowd + [text.rpartition(" ")[0] for text in crowd[:100]])
    assert found == {500 + number: number for number in range(100)}
    assert len(comparisons) <= 600 * step.MOST_COMPARISONS
