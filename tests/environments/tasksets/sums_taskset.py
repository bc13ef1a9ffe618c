"""A taskset of the `verifiers` library."""

import verifiers.v1 as vf

__all__ = ["Sums"]


class SumData(vf.TaskData):
    answer: int


class SumTask(vf.Task[SumData]):
    @vf.reward
    async def correct(self, trace) -> float:
        return float(f"{{{self.data.answer}}}" in trace.last_reply)


class Sums(vf.Taskset[SumTask]):
    def load(self):
        for number in (3, 4):
            data = SumData(
                prompt=f"Double {number} with the shell.", system_prompt="Be brief.", answer=2 * number
            )
            yield SumTask(data, self.config.task)
