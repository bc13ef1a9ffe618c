"""Verification on a cluster."""

import os
from contextlib import suppress
from pathlib import Path

from passband.cluster.tasks import result_of, task
from passband.errors import PassbandError
from passband.recipe import Verifying
from passband.types import Prompt, Rollout, Verdict
from passband.verifiers.judge import Judge, shared_judge


class ClusterJudge(Judge):
    """Code and users' verifiers run on the cluster. The built-in answer checks take less time than sending them,
    and verifiers that wait on a network need no cores, so they and the judge's key stay here.
    """

    def __init__(self, settings: Verifying, cpus: int) -> None:
        super().__init__(settings)
        # Twice the cores, so that a worker's next response is already waiting.
        self.workers = 2 * cpus
        self._remote = task(_judge)
        self._setup = self.settings.model_dump_json(include=set(Verifying.model_fields)), str(Path.cwd())

    def judge(self, prompt: Prompt, rollout: Rollout) -> Verdict:
        if rollout.truncated or not self.blocks(prompt) or self.waits(prompt):
            return super().judge(prompt, rollout)
        verdict: Verdict = result_of(
            self._remote.remote(*self._setup, prompt, rollout, self.fingerprint(prompt))
        )
        return verdict


def _judge(settings: str, folder: str, prompt: Prompt, rollout: Rollout, fingerprint: str) -> Verdict:
    # A user's verifier is looked for in the folder that the command ran in, where a node has it.
    with suppress(OSError):
        os.chdir(folder)
    judge = shared_judge(settings)
    if judge.fingerprint(prompt) != fingerprint:
        raise PassbandError(
            "A Ray node has another version of passband or of your verifier. Install the same on all."
        )
    return judge.judge(prompt, rollout)
