"""Fit the evidence matcher's scorer on the `dev` split: python -m benchmarks.contamination_fit DATA_DIR

The same pairs are seen as they are, without golds, inside other wrappers, and in pools of a few rows, so that
the scorer relies on none of those. Each model's bias is then set from out-of-fold scores, so that a score of
0.5 removes a stated share of clean rows. `contamination_questions` fits the model of knowledge questions.
"""

import json
import random
import re
import sys
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.contamination_data import load, split_of, without_golds
from passband.contamination import scorer
from passband.contamination.encoder import Embeddings
from passband.contamination.evidence import LeakEvidence
from passband.contamination.evidence_matcher import DOUBTFUL_SCORES, EvidenceMatcher, cosines_of, is_doubtful
from passband.contamination.passages import Passage
from passband.contamination.translation import SOUND, Anchors
from passband.recipe.matching import MINILM

FOLDS = 4
NOTES = 300
TREES = 0.7
"""The trees' share of the log-odds. The rest is linear, and carries on where they have seen no rows."""
CLEAN_REMOVED = 0.0009
"""Share of clean rows that may reach a score of 0.5."""
FOREIGN_REMOVED = 0.002
"""The same for rows in another language than the suites, where the evidence is thinner."""

OPENERS = [
    "",
    "You are a meticulous tutor who never skips a detail. Read the exercise twice before you start.\n\n",
    "### Exercise\n",
    "Here comes today's puzzle from our club newsletter, sent in by a reader: ",
    "Rules:\n1. Keep it under 200 words.\n2. No calculators.\n3. State units.\n\nTask: ",
]
CLOSERS = [
    "",
    " Explain briefly, then state the result.",
    "\n\n### Response\n",
    "\nReply in JSON with the keys `steps` and `result`. You have 5 minutes.",
]


class Pair(NamedTuple):
    view: str
    row: str
    item: str
    leak: bool
    features: tuple
    texts: tuple = ()


def pairs_of(view, rows, items, weigher=None):
    """Rows with their candidates. A leak is no leak of the other items."""
    weigher = weigher or EvidenceMatcher(rows, items)
    passages = [Passage(row.text, row.gold) for row in rows]
    compared, found, _ = weigher.weigh(passages)
    held = {at for at, _, _, score in found if score == 1}
    for at, number, comparison in compared:
        row, item = rows[at], items[number]
        leak = row.columns["leak_of"] == item.id
        if at not in held and not comparison.variant and not (leak and row.columns["kind"] == "translation"):
            yield Pair(view, row.id, item.id, leak, comparison.evidence, comparison.texts)


def wrapped(rows, rng):
    clean = [row for row in rows if not row.columns["leak_of"] and len(row.text) < 400]
    for row in rows:
        shots = rng.sample(clean, rng.choice([0, 0, 1, 3]))
        text = (
            "".join(f"Q: {shot.text}\nA: {shot.gold}\n\n" for shot in shots) + "Q: " * bool(shots) + row.text
        )
        yield replace(row, prompt=rng.choice(OPENERS) + text + rng.choice(CLOSERS))


def retold(prompts, rng, shuffle):
    """Without numbers, as questions of most subjects are; or with the clauses in another order."""
    for prompt in prompts:
        if shuffle:
            clauses = re.split(r"(?<=[.,?]) +", prompt.text)
            yield replace(prompt, prompt=" ".join(rng.sample(clauses, len(clauses))))
        else:
            yield replace(prompt, prompt=re.sub(r"\$?\d[\d.,/%]*(?<![.,])", "", prompt.text))


def loosened(row):
    """With up to a third of the words unrecognisable, as in a freer rewording."""
    rng = random.Random(row.id)
    share = rng.uniform(0, 1 / 3)
    text = re.sub(r"\b[a-z]{5,}", lambda word: word[0][::-1] if rng.random() < share else word[0], row.text)
    return replace(row, prompt=text)


def with_stock_notes(rows, rng):
    """Different problems that end in the same note, as a definition or a list of options would be."""
    clean = [row for row in rows if not row.columns["leak_of"] and 60 < len(row.text) < 300]
    for _ in range(NOTES):
        row, item, other, *rest = rng.sample(clean, 12)
        note = other.text[: int(rng.uniform(0.4, 1.2) * len(item.text))].rpartition(" ")[0]
        row, item = (replace(each, prompt=f"{each.text} ({note}.)") for each in (row, item))
        yield from pairs_of("notes", without_golds([row, *rest[2:]]), [item, *rest[:2]])


def in_small_pools(pairs, rows, dressed, items, rng, view="small"):
    """Each row's closest pair again, among a few others, where the pool's statistics say next to nothing."""
    by_id = [{prompt.id: prompt for prompt in prompts} for prompts in (rows, dressed, items)]
    closest = sorted(pairs, key=lambda pair: (pair.leak, pair.features.stressed))
    left = list({pair.row: pair for pair in closest}.values())
    rng.shuffle(left)
    while left:
        size = rng.choice([3, 3, 10, 40])
        chosen, left = left[:size], left[size:]
        pool = [by_id[rng.random() < 0.3][pair.row] for pair in chosen]
        suite = list({pair.item: by_id[2][pair.item] for pair in chosen}.values())
        yield from pairs_of(view, pool if rng.random() < 0.5 else without_golds(pool), suite)


def translation_pairs(view, rows, weigher, items, rng):
    """The split has no clean row in another language. An English one stands in, with few sounds left to it."""
    passages = [Passage(row.text, row.gold) for row in rows]
    for at, number, echoes in weigher.translations(passages):
        if rows[at].columns["kind"] == "translation":
            leak = rows[at].columns["leak_of"] == items[number].id
            yield Pair(view, rows[at].id, items[number].id, leak, echoes)
    clean = [at for at, row in enumerate(rows) if not row.columns["leak_of"]]
    disguised = [(passages[at], Anchors(passages[at], "english")) for at in clean]
    for _, anchors in disguised:
        anchors.all = {anchor for anchor in sorted(anchors.all) if anchor[0] != SOUND or rng.random() < 0.2}
    for at, number, echoes in weigher.translations.search(disguised, "any other"):
        yield Pair(view, rows[clean[at]].id, items[number].id, False, echoes)


def boosted(features, labels):
    """More of any evidence can only raise the score, which keeps the trees sane on unfamiliar text."""
    signs = {"missing_nats": -1, "stray_numbers": -1, "symbols": 0, "code": 0, "length": 0, "known": 0}
    booster = HistGradientBoostingClassifier(
        max_iter=160,
        learning_rate=0.12,
        max_depth=3,
        min_samples_leaf=40,
        l2_regularization=10,
        max_features=0.4,
        monotonic_cst=[signs.get(name, 1) for name in LeakEvidence._fields],
        early_stopping=False,
        random_state=0,
    ).fit(np.array(features), labels)

    def tree(nodes, at=0):
        node = nodes[at]
        if node["is_leaf"]:
            return round(TREES * float(node["value"]), 3)
        name, limit = LeakEvidence._fields[node["feature_idx"]], round(float(node["num_threshold"]), 4)
        return [name, limit, tree(nodes, node["left"]), tree(nodes, node["right"])]

    trees = [tree(predictor.nodes) for (predictor,) in booster._predictors]
    linear = logistic(features, labels)
    bias = TREES * booster._baseline_prediction.item() + (1 - TREES) * linear.bias
    return scorer.LogOddsModel(
        bias, {name: round((1 - TREES) * w, 3) for name, w in linear.weights.items()}, trees
    )


def logistic(features, labels):
    model = LogisticRegression(C=10, solver="newton-cholesky").fit(np.array(features, dtype=float), labels)
    weights = dict(zip(features[0]._fields, model.coef_[0].round(3).tolist(), strict=True))
    return scorer.LogOddsModel(model.intercept_.item(), weights, [])


def cross_fit(fit, pairs):
    """A model of all the pairs, and each pair's log-odds under one that never saw its item."""
    fold_of = {item: at % FOLDS for at, item in enumerate(sorted({pair.item for pair in pairs}))}
    folds = np.array([fold_of[pair.item] for pair in pairs])
    log_odds = np.zeros(len(pairs))
    for fold in range(FOLDS):
        seen = [pair for pair in pairs if fold_of[pair.item] != fold]
        model = fit([pair.features for pair in seen], [pair.leak for pair in seen])
        log_odds[folds == fold] = model([pair.features for pair in pairs if fold_of[pair.item] == fold])
    return fit([pair.features for pair in pairs], [pair.leak for pair in pairs]), log_odds


def best_per_row(pairs, log_odds):
    """For each view of each row, the place of its best pair."""
    return {(pairs[at].view, pairs[at].row): at for at in np.argsort(log_odds, kind="stable")}


def cut_at(pairs, log_odds, clean, share):
    """The log-odds that `share` of the clean rows exceed, with golds and without."""
    best = best_per_row(pairs, log_odds).items()
    scores = [log_odds[at] for (view, row), at in best if row in clean and view in ("golds", "no golds")]
    return sorted(scores)[-1 - round(2 * share * len(clean))]


def shifted(model, cut):
    return replace(model, bias=round(float(model.bias - cut), 3))


def gather(rows, items):
    rng = random.Random(0)
    words, echoes = [], []
    for view, pool in [("golds", rows), ("no golds", without_golds(rows))]:
        suite = items if view == "golds" else without_golds(items)
        weigher = EvidenceMatcher(pool, suite)
        words += pairs_of(view, pool, suite, weigher)
        echoes += translation_pairs(view, pool, weigher, suite, rng)
    dressed = list(wrapped(rows, rng))
    small = list(in_small_pools(words, rows, dressed, items, rng))
    words += pairs_of("wrapped", dressed[::2] + without_golds(dressed[1::2]), items)
    prose = [row for row in without_golds(rows) if "\\" not in row.text and "\n" not in row.text]
    shuffled = list(retold(map(loosened, prose), rng, shuffle=True))
    words += (found := list(pairs_of("shuffled", shuffled, items)))
    small += in_small_pools(found, shuffled, shuffled, items, rng, "small, shuffled")
    plain_items = list(retold(items, rng, shuffle=False))
    for shuffle in (False, True):
        plain_rows = list(retold(retold(prose, rng, False), rng, shuffle))
        found = list(pairs_of(f"no numbers {shuffle}", plain_rows, plain_items))
        words += found
    small += in_small_pools(found, plain_rows, plain_rows, plain_items, rng, "small, no numbers")
    return [*words, *small, *with_stock_notes(rows, rng)], echoes


def fit(rows, words, echoes):
    """The scorer, and each view's rows that its out-of-fold scores would remove."""
    clean = {row.id for row in rows if not row.columns["leak_of"]}
    by_words, log_odds = cross_fit(boosted, words)
    cut = cut_at(words, log_odds, clean, CLEAN_REMOVED)
    by_words, log_odds = shifted(by_words, cut), log_odds - cut

    scores = scorer.probability(log_odds)
    doubts = [
        at for at in best_per_row(words, log_odds).values() if is_doubtful(scores[at], words[at].features)
    ]
    cosines = cosines_of(
        *map(list, zip(*(words[at].texts for at in doubts), strict=True)), Embeddings(MINILM)
    )
    looks = {
        at: words[at]._replace(features=scorer.look_of(log_odds[at], cosine, words[at].features))
        for at, cosine in zip(doubts, cosines, strict=True)
    }
    rescored, second = np.where(scores >= DOUBTFUL_SCORES[1], 50.0, -50.0), {}
    for kind, share in [(scorer.Rewrite, CLEAN_REMOVED / 5), (scorer.SecondLook, CLEAN_REMOVED * 4 / 5)]:
        places = [at for at, look in looks.items() if isinstance(look.features, kind)]
        model, rescored[places] = cross_fit(logistic, [looks[at] for at in places])
        alike = [bool(pair.features.described) == (kind is scorer.Rewrite) for pair in words]
        cut = cut_at(words, np.where(alike, rescored, -50), clean, share)
        second[kind] = shifted(model, cut)
        rescored[places] -= cut

    translation, foreign = cross_fit(logistic, echoes)
    cut = cut_at(echoes, foreign, clean, FOREIGN_REMOVED)
    removed = {(pair.view, pair.row) for pair, score in zip(words, rescored, strict=True) if score > 0}
    removed |= {(p.view, p.row) for p, score in zip(echoes, foreign, strict=True) if p.leak and score > cut}
    return scorer.fitted_scorer()._replace(
        words=by_words,
        translation=shifted(translation, cut),
        second_look=second[scorer.SecondLook],
        rewrite=second[scorer.Rewrite],
    ), removed


def write(fitted):
    models = []
    for name, model in fitted._asdict().items():
        trees = ",".join(f"\n    {json.dumps(tree)}" for tree in model.trees)
        weights = json.dumps(model.weights, indent=4).replace("\n}", "\n  }")
        models.append(
            f'"{name}": {{\n  "bias": {model.bias},\n  "weights": {weights},\n  "trees": [{trees}]\n}}'
        )
    scorer.PATH.write_text(f'{{\n"version": {scorer.VERSION},\n' + ",\n".join(models) + "\n}\n")


def main(data):
    pool, items = load(data)
    rows = split_of(pool, "dev")
    fitted, removed = fit(rows, *gather(rows, items))
    write(fitted)
    kinds = {row.id: row.columns["kind"] for row in rows}
    counts = Counter((kinds[row], view) for view, row in removed)
    views = ["golds", "no golds", "wrapped", "small"]
    print("Rows of `dev` that out-of-fold scores remove. Those that hold a whole item need no score.\n")
    print(f"| Kind | Rows | {' | '.join(views)} |\n|{'---|' * 6}")
    for kind, size in sorted(Counter(kinds.values()).items()):
        print(f"| {kind} | {size} | {' | '.join(str(counts[kind, view]) for view in views)} |")


if __name__ == "__main__":
    main(sys.argv[1])
