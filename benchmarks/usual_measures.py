"""Content, and realism from fewer traits, as one would first write them: text by text, with the usual libraries."""

from pathlib import Path

import numpy as np
import wordllama
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import normalize, quantile_transform

from nextturn_assets.steps.words import WORD

EMBEDDER = wordllama.WordLlama.load(cache_dir=Path(wordllama.__file__).parent, disable_download=True)


def words(text):
    return WORD.findall(text.lower())


def runs(said, span):
    return list(zip(*(said[start:] for start in range(span)), strict=False))


def embed(texts):
    """In order of length and in small batches, since a batch is padded to its longest text."""
    joined = [" ".join(word[:32] for word in said) for said in texts]
    order = np.argsort(list(map(len, joined)))
    return normalize(EMBEDDER.embed([joined[number] for number in order], batch_size=8))[np.argsort(order)]


def without(vectors, directions):
    rest = vectors - (vectors * directions).sum(axis=1, keepdims=True) * directions
    return normalize(rest) * (np.linalg.norm(rest, axis=1, keepdims=True) > 1e-3)


def measure(tasks, outputs):
    new, traits = ([], []), ([], [])
    for task, output in zip(tasks, outputs, strict=True):
        shown = words("\n".join([task.profile, *task.history, task.question]))
        seen = {span: set(runs(shown, span)) for span in (1, 2, 5)}
        for side, text in enumerate((task.target.strip(), output.strip())):
            said = words(text)
            new[side].append([word for word in said if (word,) not in seen[1]])
            counts = [len(set(said)), *map(text.count, ".,?!'\"\n:-*"), sum(map(str.isupper, text))]
            counts += [sum(run in seen[span] for run in runs(said, span)) for span in seen]
            traits[side].append([len(said), text[:1].islower(), *(count / max(1, len(said)) for count in counts)])

    previous = embed(words(task.previous_turn) for task in tasks)
    own = without(embed(words(task.own_texts[-1]) for task in tasks), previous)
    truths, said = embed(new[0]), without(without(embed(new[1]), previous), own)
    matched = (said * truths).sum(axis=1)
    content = np.mean(matched - (said @ truths.sum(axis=0) - matched) / (len(tasks) - 1))

    ranks = quantile_transform(np.vstack(traits), n_quantiles=100) * 2 - 1
    labels, people = np.repeat([0, 1], len(tasks)), [task.user for task in tasks] * 2
    features, classifier = np.hstack([ranks, ranks**2, ranks**3]), LogisticRegression(max_iter=500)
    chances = cross_val_predict(classifier, features, labels, groups=people, cv=GroupKFold(), method="predict_proba")
    return {"content": float(content), "realism": min(1, 2 * (1 - roc_auc_score(labels, chances[:, 1])))}
