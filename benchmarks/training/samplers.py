"""The samplers that start cold. Each is made from a pool, the number of its prompts to use, and a seed."""

from benchmarks.training.peers import ARCUS, MoPPS, PrimeRL
from benchmarks.training.run import GROUP_SIZE, Arm
from passband import Curriculum


def peer(kind):
    return lambda pool, size, seed: Arm(kind(size, GROUP_SIZE, seed))


def ours(*, text=False, **rules):
    def make(pool, size, seed):
        texts = [text for text, _ in pool.problems[:size]] if text else None
        return Arm(Curriculum(range(size), GROUP_SIZE, seed, texts=texts, **rules))

    return make


SAMPLERS = {
    "uniform": ours(recipe="uniform"),
    "dapo": ours(recipe="dapo"),
    "mopps": peer(MoPPS),
    "prime-rl": peer(PrimeRL),
    "arcus": peer(ARCUS),
    "passband": ours(text=True),
}
