"""A stand-in policy for reasoning-gym's chain_sum, which gets worse as the sum gets longer."""

import math
import re

from testbed.server import uniform

_SUM = re.compile(r"arithmetic problem: ([-+\d ]+) =")


def pass_rate(prompt, reach):
    """One half for a sum of `reach` digits."""
    digits = sum(map(str.isdigit, _SUM.search(prompt)[1]))
    return 1 / (1 + math.exp(min(5 * math.log(digits / reach), 50)))


def adder(reach, otherwise=lambda prompt, seed: f"Thought {seed}."):
    def respond(prompt, seed):
        if not (found := _SUM.search(prompt)):
            return otherwise(prompt, seed)
        total = sum(map(int, re.findall(r"[-+]?\d+", found[1].replace(" ", ""))))
        wrong = uniform(prompt, seed) >= pass_rate(prompt, reach)
        # The scorer gives part of a point to a wrong answer that holds the right one.
        return f"Try {seed}, term by term. <answer>{total}{'1' * wrong}</answer>"

    return respond
