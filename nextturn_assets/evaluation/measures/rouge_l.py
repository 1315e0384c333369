"""ROUGE-L as a measure."""

import numpy as np

from nextturn_assets.evaluation.measures.measure import Measure, Measured, Results
from nextturn_assets.evaluation.measures.texts import Basis, Texts
from nextturn_assets.evaluation.rouge import common_f1, words_of


def rouge_l(basis: Basis, answers: Texts, _: Results) -> Measured:
    def listed(texts: Texts) -> list[list[int]] | list[list[str]]:
        if basis.word_rule == "unicode":
            return [numbers.tolist() for numbers in np.split(texts.numbers, texts.words.offsets[1:-1])]
        return [words_of(text, basis.word_rule) for text in texts.strings.to_pylist()]

    scores = np.array(list(map(common_f1, listed(answers), listed(basis.truths))))
    return Measured(basis.people.mean(scores), scores)


ROUGE_L = Measure("rouge_l_f1", "ROUGE-L", "Words shared with the truth, in order. Nonsense can win it.", rouge_l)
