"""The prompts to measure, with their keys in the ledger."""

import numpy as np
from numpy.typing import NDArray

from passband.measuring.seeds import base_seeds
from passband.pools import Pool
from passband.records.keys import judge_key, prompt_key
from passband.verifiers import Judge


class Cases:
    def __init__(self, prompts: Pool, policy_key: str, judge: Judge) -> None:
        self.prompts = prompts
        self.ids: list[str] = []
        self.keys = np.empty(len(prompts), "V16")
        self.judges = np.empty(len(prompts), np.int64)
        for position, prompt in enumerate(prompts):
            self.ids.append(prompt.id)
            self.keys[position] = prompt_key(policy_key, prompt.prompt)
            self.judges[position] = judge_key(judge.fingerprint(prompt))

    def __len__(self) -> int:
        return len(self.ids)

    def key(self, position: int) -> bytes:
        return bytes(self.keys[position])

    def judge(self, position: int) -> int:
        return int(self.judges[position])

    def seeds(self, seed: int, most: int) -> NDArray[np.int64]:
        return base_seeds(self.keys.tolist(), seed, most)
