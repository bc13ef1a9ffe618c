"""A lab that builds by batch jobs."""

import pytest

import passband
from testbed.batch_jobs import answered, requests_in
from testbed.server import by_pass_rate
from tests.building.lab import Lab, problems, write_rows


class Cluster(Lab):
    """A lab whose server is never started."""

    def __init__(self, folder, size=120):
        super().__init__(folder)
        self.rows, self.respond, self.jobs = [], by_pass_rate(self.rates), []
        self.pool = self.add_pool("pool", problems(size))
        self.results = folder / "results"
        self.results.mkdir()

    def settings(self, **changes):
        usual = {"model": "org/tiny", "out": self.out, "license": "MIT", "checkpoint": "step-100"}
        usual |= {"no_eval": True, "offline": True, "rollouts_from": self.results if self.jobs else None}
        return {name: value for name, value in (usual | changes).items() if value is not None}

    def wanted(self, *pools, **changes):
        with pytest.raises(passband.AwaitingResults):
            self.build(*pools, **changes)
        return requests_in(self.out)

    def answer(self, request):
        return answered(request, self.respond)

    def run(self, lines):
        self.jobs.append(lines)
        return write_rows(self.results / f"{len(self.jobs)}.jsonl", lines)

    def finish(self, *pools, job=None, **changes):
        for _ in range(30):
            try:
                return self.build(*pools, **changes)
            except passband.AwaitingResults:
                requests = requests_in(self.out)
                self.run(job(requests) if job else list(map(self.answer, requests)))
        raise AssertionError("the build never ends")
