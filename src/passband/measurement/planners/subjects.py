"""A subject for every prompt: the pool's own, or a cluster of the text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from passband.measurement.order import seeded_order
from passband.statistics.text_features import clipped, rarity, weighted, word_counts
from passband.types import Prompt, question_of

_MOST_CLUSTERS = 8
_FITTED_PROMPTS = 4096
"""The prompts that the clusters are fitted to. Both numbers are judgements."""
_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{4,20}|[\u2e80-\u9fff]{2}")


def subjects_of(prompts: Sequence[Prompt], seed: int = 0) -> list[str]:
    """Each prompt's subject. Those without one are clustered, and named for their cluster's typical words.

    The clusters come from spherical k-means on TF-IDF rows of a seeded sample.
    """
    names, ids = [], {}
    for position, prompt in enumerate(prompts):
        names.append(prompt.subject or "")
        if not prompt.subject:
            ids[position] = prompt.id
    if not ids:
        return names
    sample = np.array(list(ids))[seeded_order(ids.values(), seed)[:_FITTED_PROMPTS]].tolist()
    examples = [clipped(question_of(prompts[at].prompt)) for at in sample]
    counts = word_counts(examples)
    weights = rarity(counts)
    rows = weighted(counts, weights)
    size = int(np.clip(len(examples) // 25, 1, _MOST_CLUSTERS))
    labels = np.arange(len(examples)) % size
    for _ in range(12):
        centres = rows.T @ np.eye(size, dtype=np.float32)[labels]
        centres /= np.maximum(np.linalg.norm(centres, axis=0), 1e-9)
        labels = (rows @ centres).argmax(axis=1)
    titles = _titles(examples, labels.tolist(), size)
    for position, label in zip(sample, labels.tolist(), strict=True):
        names[position] = titles[label]
    rest = (
        (at, question_of(p.prompt))
        for at, p in enumerate(prompts if len(ids) > len(sample) else ())
        if not names[at]
    )
    while block := dict(islice(rest, _FITTED_PROMPTS)):
        labels = (weighted(word_counts(block.values()), weights) @ centres).argmax(axis=1)
        for position, label in zip(block, labels.tolist(), strict=True):
            names[position] = titles[label]
    return names


def _titles(texts: list[str], labels: list[int], size: int) -> list[str]:
    """For each cluster, the three words with the largest share * log(share / share in all texts).

    Clusters that get the same words are one subject.
    """
    inside: list[Counter[str]] = [Counter() for _ in range(size)]
    for text, label in zip(texts, labels, strict=True):
        inside[label].update(set(_WORD.findall(text.lower())))
    overall = sum(inside, Counter[str]())
    titles: list[str] = []
    for label, words in enumerate(inside):
        scale = len(texts) / max(labels.count(label), 1)
        ranked = sorted(
            (-count * np.log(count * scale / overall[word]), word) for word, count in words.items()
        )
        title = ", ".join(word for _, word in ranked[:3]) if size > 1 else "all"
        titles.append(title or f"cluster {label + 1}")
    return titles
