"""ROUGE-L F1, unstemmed."""

import regex
from rapidfuzz.distance import LCSseq

from nextturn_assets.errors import unknown
from nextturn_assets.evaluation.tags import answer_in
from nextturn_assets.evaluation.tags import in_tags as in_tags

WORD_RULES = ("unicode", "rouge-score")
_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}"
_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{Nd}}]--[{_CJK}]]+|[{_CJK}]", regex.V1)
_SPACE_FOR_REST = bytes(byte if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256))


def words_of(text: str, words: str = "unicode") -> list[str]:
    if words not in WORD_RULES:
        raise unknown("word rule", words, WORD_RULES)
    lower = text.lower()
    if words == "unicode" and not lower.isascii():
        return _WORD.findall(lower)
    return lower.encode("ascii", "replace").translate(_SPACE_FOR_REST).decode().split()


def rouge_l(output: str, ground_truth: str, words: str = "unicode") -> float:
    """The score of the answer in a model's output: less its reasoning, and inside its last <comment> pair if any.

    Words are lower-cased runs of letters, marks and digits, and each CJK character is a word. With
    `words="rouge-score"` only ASCII letters and digits count, as in Google's package.
    """
    return rouge_l_f1(answer_in(output).text, ground_truth, words)


def rouge_l_f1(answer: str, ground_truth: str, words: str) -> float:
    said, truth = words_of(answer, words), words_of(ground_truth, words)
    return 2 * LCSseq.similarity(said, truth) / (len(said) + len(truth)) if said and truth else 0.0
