"""Applying reviewers' verdicts to a pool: corrected golds, and broken prompts set aside."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from passband._support.logging import log
from passband._support.wording import counted
from passband.building.framing import as_trained
from passband.contamination import Duplicates
from passband.contamination.duplicates import State
from passband.contamination.normalization import normalized_form
from passband.errors import VerifierFailed
from passband.pools import Pool
from passband.recipe import Recipe
from passband.records import ledger
from passband.records.folder import Folder, home_of
from passband.records.keys import judge_key
from passband.records.provenance import Correction
from passband.records.reviews import Review, Reviews, text_key
from passband.text.options import lettered_options
from passband.types import Prompt, Removal, Rollout
from passband.verifiers import Judge, same_answer

SET_ASIDE = {
    "wrong_gold": "a reviewer found the gold wrong, and gave no other",
    "ambiguous": "a reviewer found the prompt ambiguous or incomplete",
    "verifier_failure": "a reviewer found that this verifier misjudges the prompt",
}
"""The `reason` and `detail` of the rows that a verdict removes."""

_Judged = dict[int, list[tuple[Rollout, bool]]]
"""By judge key, the rollouts that a reviewer saw misjudged, and whether each counted as solved."""


def corrected(
    pool: Pool, out: Path, earlier: Folder | None, judge: Judge | None = None, state: State | None = None
) -> tuple[Pool, dict[int, Removal], list[Correction]]:
    """The pool with corrected golds, the rows to set aside by position, and the record of each change.

    Given the build's `judge`, a prompt that was misjudged is measured again once its verdicts change. Tasks
    that differ in their `state` are no copies of each other.
    """
    store = Reviews(out)
    places = [earlier.path, *(Path(link.location) for link in earlier.provenance.chain)] if earlier else []
    store.inherit([Reviews(place) for place in places])
    reviews = store.by_id()
    if not any(_matters(review) for listed in reviews.values() for review in listed):
        return pool, {}, []

    golds, removed, records = {}, {}, []
    misjudged = _misjudged(store, [out, *places]) if judge else {}
    for position, review in sorted(
        _with_copies(pool, _holding(pool, reviews, judge, misjudged), state).items()
    ):
        prompt, gold = pool[position], _right_gold(review)
        if gold is None:
            removed[position] = Removal(review.verdict, SET_ASIDE[review.verdict])
        elif gold != prompt.gold:
            golds[position] = gold
        else:
            continue
        records.append(
            Correction(
                id=prompt.id, verdict="wrong_gold" if gold else review.verdict, gold=prompt.gold,
                corrected_gold=gold, note=review.note, reviewer=review.reviewer, reviewed=review.at,
            )
        )  # fmt: skip
    if records:
        log.info(
            "From the review: %s corrected, %s set aside.",
            counted(len(golds), "gold"),
            counted(len(removed), "row"),
        )
    if not golds:
        return pool, removed, records
    mended = Pool.of(replace(p, gold=golds[at]) if at in golds else p for at, p in enumerate(pool))
    mended.origins = pool.origins
    return mended, removed, records


def _matters(review: Review) -> bool:
    return review.verdict != "hard" or review.conflict or review.corrected_gold is not None


def _right_gold(review: Review) -> str | None:
    """The gold that the reviewer vouches for, or None if the prompt is of no use."""
    if review.verdict == "hard":
        return review.corrected_gold or review.gold
    return review.corrected_gold if review.verdict == "wrong_gold" else None


def _holding(
    pool: Pool, reviews: dict[str, list[Review]], judge: Judge | None, misjudged: _Judged
) -> dict[int, Review]:
    """By position, the newest verdict on each row whose text and gold are still the ones that were reviewed."""
    found, lapsed = {}, 0
    for position, prompt in enumerate(pool):
        if prompt.id not in reviews:
            continue
        for review in reviews[prompt.id]:
            shown = as_trained(prompt, Recipe.of(**review.framing))
            if review.gold == prompt.gold and review.text == text_key(shown.prompt):
                found[position] = _under(judge, review, shown, misjudged)
                break
        else:
            lapsed += _matters(reviews[prompt.id][0])
    if lapsed:
        log.info("Verdicts on %s rows no longer apply: their text or gold has changed since.", f"{lapsed:,}")
    return found


def _misjudged(store: Reviews, folders: list[Path]) -> _Judged:
    keys = [r.judge for r in store.standing() if r.verdict == "verifier_failure" and r.judge is not None]
    found: _Judged = {}
    for home in {home_of(folder) for folder in folders}:
        if keys and (home / ledger.FILE).is_file():
            with ledger.Ledger.open(home) as stored:
                for key, rollout, outcome in stored.judged_by(keys):
                    found.setdefault(key, []).append((rollout, outcome == "solved"))
    return found


def _under(judge: Judge | None, review: Review, shown: Prompt, misjudged: _Judged) -> Review:
    """A verifier's failure ends when the verdicts change. What remains is that the prompt and its gold are sound."""
    if review.verdict != "verifier_failure" or judge is None or review.judge is None:
        return review
    prompt, seen = replace(shown, gold=review.corrected_gold or review.gold), misjudged.get(review.judge)
    if judge_key(judge.fingerprint(prompt)) == review.judge:
        return review
    with suppress(VerifierFailed):
        if seen and all(judge.judge(prompt, rollout).solved == solved for rollout, solved in seen):
            return review
    return review.model_copy(update={"verdict": "hard"})


def _with_copies(pool: Pool, own: dict[int, Review], state: State | None) -> dict[int, Review]:
    """A verdict covers the prompt's copies too. Else one would take its place, or conflict with its new gold."""
    changes = sorted((at for at, review in own.items() if _matters(review)), key=lambda at: own[at].at)
    if not changes:
        return {}
    copies = Duplicates(pool, state=state).removed(same_gold=lambda a, b: True)
    first = {position: (removal.match or {})["id"] for position, removal in copies.items()}
    newest = {first.get(at) or pool[at].id: at for at in changes}
    found = dict(own)
    for position, prompt in enumerate(pool if newest.keys() & first.values() else ()):
        if position not in own and (at := newest.get(first.get(position, prompt.id))) is not None:
            shared = _for_copy(own[at], pool[at], prompt)
            only_this_gold = shared.verdict != "ambiguous" and _right_gold(shared) is None
            if not only_this_gold or same_answer(prompt.gold, shared.gold):
                found[position] = shared
    return found


def _for_copy(review: Review, reviewed: Prompt, copy: Prompt) -> Review:
    """The verdict in the copy's own letters, since its options may stand in another order."""
    ours, theirs = lettered_options(reviewed.text), lettered_options(copy.text)

    def moved(gold: str | None) -> str | None:
        if not gold or not ours or not theirs or (option := ours.chosen(gold)) is None:
            return gold
        same = [
            letter
            for letter, text in theirs.options.items()
            if normalized_form(text) == normalized_form(option)
        ]
        letter = next(filter(str.isalpha, gold))
        if letter.upper() in same:
            return gold
        return gold.replace(letter, same[0] if letter.isupper() else same[0].lower()) if same else option

    return review.model_copy(
        update={"gold": moved(review.gold), "corrected_gold": moved(review.corrected_gold)}
    )
