"""The prompts to measure, with their keys in the ledger."""

from array import array
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from passband.measurement.seeds import base_seeds
from passband.pools import Pool
from passband.records.keys import judge_key
from passband.types import Prompt
from passband.verifiers import Judge


class KeyedPrompts:
    def __init__(self, prompts: Pool, key_of: Callable[[Prompt], bytes], judge: Judge) -> None:
        self.prompts = prompts
        self.ids: list[str] = []
        keys, judges = bytearray(), array("q")
        for prompt in prompts:
            self.ids.append(prompt.id)
            keys += key_of(prompt)
            judges.append(judge_key(judge.fingerprint(prompt)))
        self.keys, self.judges = np.frombuffer(keys, "V16"), np.frombuffer(judges, np.int64)

    def __len__(self) -> int:
        return len(self.ids)

    def key(self, position: int) -> bytes:
        return bytes(self.keys[position])

    def judge(self, position: int) -> int:
        return self.judges.item(position)

    def seeds(self, seed: int, most: int) -> NDArray[np.int64]:
        return base_seeds(self.keys.tolist(), seed, most)
