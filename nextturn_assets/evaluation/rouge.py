"""ROUGE-L F1, unstemmed."""

import regex
from rapidfuzz.distance import LCSseq

from nextturn_assets.errors import unknown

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
    """The score of the text in the output's last <comment> pair, or of all of it if it has none.

    Words are lower-cased runs of letters, marks and digits, and each CJK character is a word. With
    `words="rouge-score"` only ASCII letters and digits count, as in Google's package.
    """
    tagged = inside_tags(output)
    answer, truth = words_of(output if tagged is None else tagged, words), words_of(ground_truth, words)
    return 2 * LCSseq.similarity(answer, truth) / (len(answer) + len(truth)) if answer and truth else 0.0


def in_tags(text: str) -> str:
    return f"<comment>{text}</comment>"


def inside_tags(output: str) -> str | None:
    before, closed, _ = output.rpartition("</comment>")
    _, opened, inside = before.rpartition("<comment>")
    return inside.partition("</comment>")[0] if closed and opened else None
