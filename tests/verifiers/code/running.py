import json

from passband import Prompt, verify
from passband.verifiers import Judge


def run(code, gold, **options):
    return verify(f"Here it is:\n```python\n{code}\n```", gold, verifier="code", **options)


def cases(inputs, outputs, **more):
    return json.dumps({"inputs": inputs, "outputs": outputs, **more})


def objection(gold, question="Solve."):
    removal = Judge().screen(Prompt("a", question, gold, verifier="code"))
    return removal and removal.detail


def tells_apart(gold, right, wrong, **options):
    verdict = run(right, gold, **options)
    assert verdict, verdict.reason
    return run(wrong, gold, **options).outcome == "wrong"
