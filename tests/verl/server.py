"""A stand-in for verl's inference server."""

import re
import sys

from ray import cloudpickle
from verl.workers.rollout.replica import TokenOutput

# Ray's workers cannot import this module, since verl installs a package of its own called `tests`.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def kind_of(plums):
    return ("mixed", "easy", "hard")[plums % 3]


class Server:
    """Solves an easy prompt always, a hard one never, and a mixed one every other time."""

    def __init__(self, tokenizer):
        self.tokenizer, self.asked = tokenizer, {}

    async def generate(self, prompt_ids, **_):
        question = self.tokenizer.decode(prompt_ids)
        plums = int(re.search(r"holds (\d+) plums", question)[1])
        self.asked[plums] = times = self.asked.get(plums, 0) + 1
        if "broken" in question or ("flaky" in question and times % 4 == 0):
            raise ConnectionError("The stand-in server failed on purpose.")
        solved = {"easy": True, "hard": False, "mixed": times % 2}[kind_of(plums)]
        tokens = self.tokenizer.encode(f"\\boxed{{{8 * plums + 3 if solved else 0}}}<|im_end|>")
        versions = {"min_global_steps": 0, "max_global_steps": 0}
        return TokenOutput(token_ids=tokens, log_probs=[-1.0] * len(tokens), extra_fields=versions)
