import json

from passband.records.ledger import StoredSample
from passband.triage.evidence import grouped
from passband.triage.suspicion import Triage
from passband.types import Prompt

CASES = json.dumps({"inputs": ["1", "2"], "outputs": ["2", "5"]})


def suspicion(*cases):
    samples = [
        StoredSample(at, 1, "wrong", f"print({at})", 0, f"the output differs on case {case}")
        for at, case in enumerate(cases)
    ]
    groups = grouped(samples, answers=False)
    assert len(groups) == len(set(cases))
    return Triage(1).suspicion(Prompt("a", "Double it.", CASES), "Double it.", groups, None, "code")


def test_a_test_is_suspect_only_if_most_programs_get_that_far_and_no_further():
    assert suspicion(2, 2, 2, 1).why == "3 of 4 attempts pass the tests before case 2, and fail there."
    assert suspicion(2, 2, 1, 1).suspect == suspicion(1, 1, 1, 1).suspect == "none"
