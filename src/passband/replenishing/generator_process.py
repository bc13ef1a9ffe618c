"""The process that runs generators: `python -m passband.replenishing.generator_process`."""

import random
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import numpy as np

from passband._support.child_process import Parent
from passband.replenishing.ladder import DATASET_SIZE, FrozenLevels, dataset_of, generators, ladder
from passband.replenishing.rows import COLUMN, EXTRA, SCORER, VERSION, decoded, encoded
from passband.replenishing.scorer import scored

_NONSENSE = "I do not know"
_ANY_ANSWER = "(any answer that the generator's scorer accepts)"
_OTHER_ANSWERS = 4
_PACKAGE = version(EXTRA)
_LONGEST_CALL_SECONDS = 600


def draw(name: str, levels: FrozenLevels, seed: int, index: int) -> dict[str, Any]:
    """A row, or under `unsound` the reason why its scorer cannot be trusted with it.

    That is so if it rejects the row's own answer, or accepts "I do not know" or another problem's answer. In
    reasoning-gym 0.1.25 this rules out `game_of_life_halting` and `puzzle24`.
    """
    entry = _entry(name, levels, seed, index)
    answer = entry["answer"]
    facts = {"version": VERSION, "package": _PACKAGE, "generator": name, "levels": dict(levels)}
    text = encoded(facts | {"has_answer": answer is not None, "metadata": entry["metadata"]})
    gold, stored = _ANY_ANSWER if answer is None else str(answer).strip(), decoded(text)
    if answer is not None and not (gold and scored(gold, gold, stored)):
        return {"unsound": "its scorer rejects its own answers"}
    if scored(_NONSENSE, gold, stored):
        return {"unsound": f"its scorer accepts {_NONSENSE!r}"}
    if any(scored(other, gold, stored) for other in _other_answers(name, levels, seed) - {gold}):
        return {"unsound": "its scorer accepts the answers to other problems"}
    return {
        "row": {
            "prompt": entry["question"].strip(),
            "gold": gold,
            "subject": name,
            "verifier": SCORER,
            COLUMN: text,
        }
    }


@lru_cache(maxsize=64)
def _other_answers(name: str, levels: FrozenLevels, seed: int) -> set[str]:
    answers = (_entry(name, levels, seed, index)["answer"] for index in range(_OTHER_ANSWERS))
    return {str(answer).strip() for answer in answers if answer is not None}


@lru_cache(maxsize=2 * _OTHER_ANSWERS)
def _entry(name: str, levels: FrozenLevels, seed: int, index: int) -> Any:
    chunk, place = divmod(index, DATASET_SIZE)
    dataset = dataset_of(name, levels, seed + chunk * DATASET_SIZE)
    # A few generators also draw from the global sources.
    random.seed(seed + index)
    np.random.seed(seed + index)
    return dataset[place]


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    name = request["generator"]
    if name not in generators():
        return {"known": generators()}
    if "levels" not in request:
        return {"ladder": ladder(name)}
    return draw(name, tuple(request["levels"].items()), request["seed"], request["index"])


if __name__ == "__main__":
    with Parent() as parent:
        parent.send({"ready": True})
        parent.serve(_answer, lambda cause: {"unsound": f"it fails ({cause})"}, _LONGEST_CALL_SECONDS)
