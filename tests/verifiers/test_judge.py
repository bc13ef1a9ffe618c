import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from passband import PassbandError, Prompt, Rollout, verify
from passband.errors import VerifierFailed
from passband.recipe import Verifying
from passband.verifiers import Judge, lenient, same_answer
from passband.verifiers.scoring import score_rows

ROW = Prompt("p1", "What is 6 times 7?", "42", columns={"level": 3})
FUNCTIONS = """
import os, time

def plain(response, gold, level):
    print("noise on standard output")
    return level == 3 and response == gold

def trl(completions, answer, level, **columns):
    return [float(c[0]["content"] == a and n == 3) for c, a, n in zip(completions, answer, level)]

async def trl_async(prompts, completions, gold, **columns):
    return [float(completions[0][0]["content"] == gold[0] and "6 times" in prompts[0][0]["content"])]

def verl(data_source, solution_str, ground_truth, extra_info=None):
    return {"score": 5.0, "acc": solution_str == ground_truth and extra_info["level"] == 3}

def openrlhf(queries, prompts, labels):
    return {"rewards": [float(queries[0] == prompts[0] + labels[0])]}

class Checker:
    def check(self, response, prompt):
        return response == prompt.gold

def moody(response, gold):
    if response == "hang":
        time.sleep(600)
    if response == "die":
        os._exit(1)
    return None if response == "none" else 1 / int(response)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "mine.py").write_text(FUNCTIONS)
    return path


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        (ROW, "math"),
        (replace(ROW, gold="east"), "math"),
        (replace(ROW, verifier="exact"), "exact"),
        (Prompt("a", "Pick.\nA) up\nB) down", "B"), "choice"),
        (Prompt("a", "Which point is highest?", "B"), "math"),
        (Prompt("a", "Write f.", "assert f(1) == 2"), "code"),
    ],
)
def test_each_row_gets_the_verifier_that_fits_unless_the_recipe_names_one(prompt, name):
    assert Judge().name_for(prompt) == name
    assert Judge(Verifying(verifier="exact")).name_for(prompt) == "exact"


@pytest.mark.parametrize(
    "gold", ["14.0", "9 (apples)", "$\\frac12$", "1,000", "025", "1e3", "1, 2", "Mrs. Hilt", "NA", "C"]
)
@pytest.mark.parametrize("answer_format", ["any", "tags", "hashes"])
def test_a_checkable_gold_passes_screening(gold, answer_format):
    assert (
        Judge(Verifying(answer_format=answer_format, thinking=True)).screen(replace(ROW, gold=gold)) is None
    )


@pytest.mark.parametrize(
    "prompt",
    [
        *(
            replace(ROW, gold=gold)
            for gold in ("", "?", "\\frac{1}{2", "See the solution", "1+" * 2000 + "1")
        ),
        replace(ROW, gold="The triangle can be cut along its midline to form a parallelogram"),
        Prompt("a", "Pick.\nA) up\nB) down", "D", verifier="choice"),
    ],
)
def test_an_uncheckable_gold_is_set_aside_with_its_cause(prompt):
    removal = Judge().screen(prompt)
    assert removal.reason == "unverifiable" and "gold" in removal.detail


def test_the_fingerprint_follows_everything_that_a_verdict_depends_on(module):
    def fingerprint(prompt=ROW, **settings):
        with Judge(Verifying(**settings)) as judge:
            return judge.fingerprint(prompt)

    assert fingerprint() == fingerprint(replace(ROW, id="other", columns={}))
    prints = [fingerprint(), fingerprint(replace(ROW, gold="43")), fingerprint(replace(ROW, prompt="Other?"))]
    prints += [
        fingerprint(answer_format="boxed"),
        fingerprint(verifier="exact"),
        fingerprint(verifier="mine:plain"),
    ]
    prints.append(fingerprint(replace(ROW, columns={"level": 4}), verifier="mine:plain"))
    module.write_text(FUNCTIONS + "import helper\n")
    for text in ("LIMIT = 1", "LIMIT = 22"):
        module.with_name("helper.py").write_text(text)
        prints.append(fingerprint(verifier="mine:plain"))
    assert len(set(prints)) == len(prints)


def fingerprint_of(verifier):
    with Judge(Verifying(verifier=verifier)) as judge:
        return judge.fingerprint(ROW)


@pytest.mark.parametrize(
    ("verifier", "source"),
    [
        ("grading:check", ""),
        ("mine:check", "from grading import check"),
        ("mine:check", "def check(response, gold):\n    import grading"),
    ],
)
def test_the_fingerprint_follows_the_version_of_a_package_in_use(module, monkeypatch, verifier, source):
    site = module.parent / "site-packages"

    def install(name, version):
        (info := site / f"{name}.dist-info").mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (info / "top_level.txt").write_text(name)
        (site / f"{name}.py").write_text("def check(response, gold):\n    return True")

    module.write_text(source)
    install("grading", 1)
    monkeypatch.syspath_prepend(site)
    before = fingerprint_of(verifier)
    install("unrelated", 1)
    assert fingerprint_of(verifier) == before
    install("grading", 2)
    assert fingerprint_of(verifier) != before


def test_the_fingerprint_follows_a_module_that_is_imported_during_a_call(module):
    (package := module.with_name("rewards")).mkdir()
    (package / "main.py").write_text("def check(response, gold):\n    from . import limits")
    prints = set()
    for text in ("LIMIT = 1", "LIMIT = 22"):
        (package / "limits.py").write_text(text)
        prints.add(fingerprint_of("rewards.main:check"))
    assert len(prints) == 2


@pytest.mark.parametrize(
    "name", ["mine:plain", "mine.py:trl", "mine:trl_async", "mine:verl", "mine:openrlhf", "mine:Checker"]
)
def test_a_users_function_is_called_in_its_own_style(module, name):
    with Judge(Verifying(verifier=name)) as judge:
        assert judge.blocks(ROW) and judge.screen(ROW) is None
        with ThreadPoolExecutor(2) as threads:
            verdicts = list(threads.map(lambda text: judge.judge(ROW, Rollout(text)), ["42", "41"]))
        assert [verdict.outcome for verdict in verdicts] == ["solved", "wrong"]
        assert json.loads(json.dumps(judge.describe()))["names"] == [name]


def test_a_hang_is_no_verdict(module):
    with (
        Judge(Verifying(verifier="mine:moody", verifier_timeout=0.2)) as judge,
        pytest.raises(VerifierFailed, match=r"over 0\.2 s"),
    ):
        judge.judge(ROW, Rollout("hang"))


def test_a_crash_is_no_verdict_and_the_next_call_works(module):
    with Judge(Verifying(verifier="mine:moody", verifier_timeout=300, solved_at=0.5)) as judge:
        for response, cause in [("0", "ZeroDivisionError"), ("none", "None"), ("die", "died")]:
            with pytest.raises(VerifierFailed, match=cause):
                judge.judge(ROW, Rollout(response))
        verdicts = [judge.judge(ROW, Rollout(text)) for text in ("2", "4")]
    assert [(verdict.solved, verdict.score) for verdict in verdicts] == [(True, 0.5), (False, 0.25)]


@pytest.mark.parametrize("name", ["mine:missing", "absent:check", "absent.py:check", "maths"])
def test_a_verifier_that_cannot_be_loaded_is_refused(module, name):
    with pytest.raises(PassbandError, match="module:function"):
        Judge(Verifying.of(verifier=name)).screen(ROW)


def test_a_row_may_name_only_a_function_that_the_recipe_allows(module):
    module.write_text(FUNCTIONS + "open('imported', 'w')")
    row = replace(ROW, verifier="mine:plain")
    with pytest.raises(PassbandError, match="--row-verifiers"):
        Judge().screen(row)
    assert not module.with_name("imported").exists()
    with Judge(Verifying(row_verifiers=["mine:plain"])) as judge:
        assert judge.judge(row, Rollout("42")) and judge.judge(ROW, Rollout("It is 42."))


def test_an_object_from_python_judges_and_screens():
    class Even:
        version = "1"

        def check(self, response, prompt):
            return int(response) % 2 == 0

        def objection(self, prompt):
            return None if prompt.gold else "no gold"

    judge = Judge(verifier=Even())
    assert judge.judge(ROW, Rollout("4")) and not judge.judge(ROW, Rollout("4", truncated=True))
    assert judge.screen(replace(ROW, gold="")).detail == "no gold"
    assert judge.fingerprint(ROW) == Judge(verifier=Even()).fingerprint(ROW)
    with pytest.raises(VerifierFailed, match="ValueError"):
        judge.judge(ROW, Rollout("four"))
    assert verify("ab", "ba", verifier=lambda response, gold: sorted(response) == sorted(gold))


def test_a_judge_can_be_sent_to_another_process():
    copy = pickle.loads(pickle.dumps(Judge(Verifying(answer_format="boxed"))))
    assert copy.judge(ROW, Rollout("\\boxed{42}")) and not copy.judge(ROW, Rollout("42"))


def test_math_verify_works_from_a_thread():
    with Judge(Verifying(verifier="math-verify")) as judge, ThreadPoolExecutor(1) as thread:
        assert judge.screen(ROW) is None
        texts = ["\\boxed{84/2}", "\\boxed{41}", "<think>\\boxed{42}"]
        verdicts = thread.map(lambda text: judge.judge(ROW, Rollout(text)).outcome, texts)
        assert list(verdicts) == ["solved", "wrong", "no_answer"]


@pytest.mark.parametrize(
    ("response", "gold", "allowance"),
    [
        ("<think>So it is \\boxed{42}. But", "42", "unfinished"),
        ("\\boxed{41} or \\boxed{42}", "42", "several"),
        ("\\boxed{0.33}", "\\frac13", "rounding"),
        ("\\boxed{5 \\text{ m}}", "5 \\text{ cm}", "unit"),
        ("\\boxed{[1, 2]}", "(1,2)", "brackets"),
        ("\\boxed{Petya}", "Petya gets the last token", "words"),
    ],
)
def test_the_lenient_reading_names_its_allowance(response, gold, allowance):
    assert not verify(response, gold)
    verdict = lenient(response, gold)
    assert verdict and allowance in verdict.reason, verdict


def test_the_lenient_reading_still_rejects_a_wrong_answer():
    assert not lenient("42 is too much, so \\boxed{41}", "42")
    assert not lenient("\\boxed{1001}", "1000.0")
    assert not lenient("\\boxed{1, 2}", "12")
    assert not lenient("\\boxed{0.9}", "8/9")


def test_a_row_without_a_gold_gets_no_verdict():
    rows = [{"Response": "7", "Gold": gold} for gold in (7, "", None, float("nan"))]
    first, *others = (verdict for _, verdict in score_rows(rows, Judge()))
    assert first.solved
    assert [str(failure) for failure in others] == ["The gold is empty."] * 3


def test_answers_are_grouped_by_meaning():
    assert same_answer("0.5", "\\frac12") and same_answer("(B)", "B") and same_answer("x=3", "3")
    assert not same_answer("0.5", "0.51")


def test_the_command_scores_a_file_in_order(passband_command, tmp_path):
    rows = [
        {"id": "a", "response": "\\boxed{1/2}", "gold": 0.5},
        {"id": "b", "response": "It is 7.", "gold": "007", "verifier": "exact"},
        {"id": "c", "response": "\\boxed{7}", "gold": "7", "truncated": True},
        {
            "id": "d",
            "response": [{"role": "assistant", "content": "down"}],
            "gold": "B",
            "prompt": "A) up\nB) down",
        },
    ]
    (file := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = passband_command("verify", file)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["id"], line["outcome"]) for line in lines] == [
        ("a", "solved"),
        ("b", "wrong"),
        ("c", "truncated"),
        ("d", "solved"),
    ]
    assert lines[0]["answer"] == "1/2" and "2 of 4 solved" in result.stderr and result.returncode == 0
    result = passband_command("verify", file, "--gold-column", "answer")
    assert result.returncode and "--gold-column" in result.stderr and "Traceback" not in result.stderr


def test_the_command_goes_on_past_a_crash_and_says_so(passband_command, module):
    module.with_name("rows.csv").write_text("response,gold\n1,x\n0,x\n2,x\n")
    result = passband_command("verify", "rows.csv", "--verifier", "mine:moody")
    assert [json.loads(line)["solved"] for line in result.stdout.splitlines()] == [True, None, False]
    assert result.returncode and "no verdict" in result.stderr
