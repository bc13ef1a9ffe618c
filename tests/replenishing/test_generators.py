import json
import signal
from itertools import islice

import pyarrow.parquet
import pytest

import passband
from passband import PassbandError
from passband.exporting import export
from passband.recipe import Verifying
from passband.records.rows import prompt_of
from passband.replenishing import generating, replenish
from passband.replenishing.generating import Generators, GeneratorUnusable, TooSlow
from passband.replenishing.rows import COLUMN, SCORER
from passband.types import Rollout
from passband.verifiers import Judge
from passband.verifiers.rewards import make_trl_reward
from testbed.made_up import build, policy, problems, write
from testbed.server import StandIn
from tests.replenishing.sums import adder, pass_rate

pytest.importorskip("reasoning_gym")

ROWS = problems(30)
REACH = 20


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(generating, "PROMPT_SECONDS", 300)


@pytest.fixture(scope="module")
def server():
    with StandIn(adder(REACH, policy(ROWS))) as running:
        yield running


@pytest.fixture(scope="module")
def generators():
    with Generators("salt", "") as running:
        yield running


@pytest.fixture(scope="module")
def judge():
    with Judge(Verifying(row_verifiers=(SCORER,), verifier_timeout=300)) as running:
        yield running


def drawn(generators, name, count=1):
    return [prompt_of(row) for row in islice(generators.rows(name, generators.ladder(name)[0]), count)]


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def paid_for(server):
    """Each (prompt, seed) of a sum that the server was asked for."""
    return [(r.prompt, seed) for r in server.log if "arithmetic problem" in r.prompt for seed in r.seeds]


def test_from_the_search_to_a_trainers_reward(server, tmp_path, passband_command):
    pool = write(tmp_path / "pool.jsonl", ROWS)
    path = build(server, tmp_path / "set", pool, system="Be careful.", columns=["subject"]).path
    result = replenish(path, generator="chain_sum", count=40)
    rows = read(result.batches[0].path)
    assert len({row["id"] for row in rows}) == 40
    assert sum(0.2 <= pass_rate(row["prompt"], REACH) <= 0.8 for row in rows) >= 30
    assert 0 < result.rollouts <= 700
    assert all(prompt.startswith("Be careful.") for prompt, _ in paid_for(server))

    joined = passband_command(*result.command[1:])
    assert joined.returncode == 0, joined.stderr
    assert sum(row["subject"] == "chain_sum" for row in passband.Folder(path).rows("prompts")) >= 25
    assert len(set(paid_for(server))) >= len(paid_for(server)) - 12, "only the probes of the server repeat"
    assert passband.audit(path, verifier=SCORER)

    again = replenish(path, generator="chain_sum", count=40)
    assert again.rollouts == 0
    assert read(result.batches[0].path) == rows
    assert not {row["id"] for row in read(again.batches[0].path)} & {row["id"] for row in rows}

    export(path, format="trl", out=tmp_path / "train.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "train.parquet").to_pylist()
    row = next(row for row in table if row["verifier"] == SCORER)
    answers = [f"<answer>{row['gold']}</answer>", f"<answer>{row['gold']}1</answer>"]
    columns = {name: [value] * 2 for name, value in row.items() if name != "prompt"}
    assert make_trl_reward(row_verifiers=[SCORER])(answers, prompts=[row["prompt"]] * 2, **columns) == [1, 0]


def test_a_build_with_one_verifier_for_all_rows_gets_a_separate_set(server, tmp_path, passband_command):
    pool = write(tmp_path / "pool.jsonl", ROWS)
    path = build(server, tmp_path / "set", pool, verifier="exact", instruction="Use <answer> tags.").path
    result = replenish(path, generator="chain_sum", count=20)
    assert "<answer>" not in read(result.batches[0].path)[0]["prompt"]
    assert passband_command(*result.command[1:]).returncode == 0
    made = passband.Folder(path / "replenish" / "chain_sum").provenance
    assert (made.counts.read, made.verifier.value["names"]) == (20, [SCORER])


@pytest.mark.parametrize("verifier", [None, "exact"])
def test_under_a_mix_a_generator_becomes_a_domain(server, tmp_path, passband_command, verifier):
    pool = write(tmp_path / "pool.jsonl", [row | {"area": "ab"[at % 2]} for at, row in enumerate(ROWS)])
    settings = {"domain_column": "area", "mix": {"a": 0.75, "b": 0.25}, "verifier": verifier}
    path = build(server, tmp_path / "set", pool, **settings).path
    result = replenish(path, generator="chain_sum", count=20)
    joined = passband_command(*result.command[1:])
    assert joined.returncode == 0, joined.stderr
    made = passband.Folder(path / "replenish" / "chain_sum" if verifier else path)
    assert sum(row["domain"] == "chain_sum" for row in made.rows("prompts")) >= 8
    mix = made.provenance.recipe.mix
    assert mix == {"chain_sum": 1} if verifier else mix["a"] == pytest.approx(3 * mix["b"], rel=0.01)


def test_a_generator_that_is_too_easy_gives_no_batch_and_says_why(tmp_path, passband_command):
    with StandIn(adder(10**6, policy(ROWS))) as strong:
        build(strong, tmp_path, ROWS, rollouts=2)
        ran = passband_command("replenish", tmp_path, "--generator", "chain_sum")
    assert ran.returncode == 1
    assert "too easy for this policy" in ran.stdout
    assert not list(tmp_path.glob("replenish/*.jsonl"))


def test_another_policy_is_refused_before_any_rollout(server, tmp_path):
    build(server, tmp_path, ROWS, rollouts=2)
    with StandIn(adder(REACH), context=4096) as other, pytest.raises(PassbandError, match="not the build's"):
        replenish(tmp_path, generator="chain_sum", endpoint=other.url)
    assert other.completions == 0


def test_a_misspelt_generator_is_named(generators):
    with pytest.raises(PassbandError, match="Did you mean chain_sum"):
        generators.ladder("chainsum")


def test_each_rung_raises_one_attribute(generators):
    ladder = generators.ladder("chain_sum")
    assert [sum(levels.values()) for levels in ladder] == list(range(len(ladder)))


def test_only_a_full_score_is_solved(generators, judge):
    (prompt,) = drawn(generators, "spell_backward")
    for response in (
        prompt.gold,
        f"So: <answer>\n{prompt.gold}\n</answer>",
        f"\\boxed{{\\text{{{prompt.gold}}}}}",
    ):
        assert judge.judge(prompt, Rollout(response))
    nearly = judge.judge(prompt, Rollout(f"<answer>{prompt.gold[:-1]}#</answer>"))
    assert (nearly.outcome, nearly.score) == ("wrong", 0) and "scorer gives 0." in nearly.reason
    assert judge.judge(prompt, Rollout(f"<think><answer>{prompt.gold}</answer>")).outcome == "no_answer"


@pytest.mark.parametrize(
    "name",
    [
        *("binary_matrix", "spiral_matrix", "string_insertion", "n_queens", "countdown"),
        *("simple_integration", "intermediate_integration", "polynomial_multiplication"),
    ],
)
def test_scorers_that_evaluate_the_answer_never_run_it(generators, judge, tmp_path, name):
    (prompt,) = drawn(generators, name)
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for program in (touch, f"[{touch} for x in (1,)]", f"(lambda: {touch})()", f'sin("{touch}")'):
        assert not judge.judge(prompt, Rollout(f"<answer>{program}</answer>"))
    assert not list(tmp_path.iterdir())
    assert judge.judge(prompt, Rollout(f"<answer>{prompt.gold}</answer>"))


def test_an_equivalent_expression_is_accepted_but_not_an_order_to_integrate(generators, judge):
    (prompt,) = drawn(generators, "simple_integration")
    assert judge.judge(prompt, Rollout(f"<answer>sqrt(2) + {prompt.gold}</answer>"))
    facts = json.loads(prompt.columns[COLUMN])["metadata"]
    restated = f"integrate({facts['integrand']}, {facts['variable']})"
    assert not judge.judge(prompt, Rollout(f"<answer>{restated}</answer>"))


@pytest.mark.parametrize("name", ["arc_agi", "number_sorting", "bf"])
def test_tuples_evaluated_golds_and_printing_generators_survive(generators, judge, name):
    for prompt in drawn(generators, name, 2):
        assert judge.judge(prompt, Rollout(f"<answer>{prompt.gold}</answer>"))


def test_an_answer_that_the_scorer_chokes_on_is_wrong(generators, judge):
    (prompt,) = drawn(generators, "prime_factorization")
    assert judge.judge(prompt, Rollout("<answer>seven</answer>")).outcome == "wrong"


def test_a_problem_with_many_answers_is_judged_without_a_gold(generators, judge):
    (prompt,) = drawn(generators, "graph_color")
    colouring = json.dumps(json.loads(prompt.columns[COLUMN])["metadata"]["possible_answer"])
    assert judge.judge(prompt, Rollout(f"<answer>{colouring}</answer>"))
    assert not judge.judge(prompt, Rollout(f"<answer>{prompt.gold}</answer>"))


@pytest.mark.parametrize(
    ("name", "why"), [("game_of_life_halting", "I do not know"), ("puzzle24", "other problems")]
)
def test_a_scorer_that_accepts_wrong_answers_is_not_used(generators, name, why):
    with pytest.raises(GeneratorUnusable, match=why):
        drawn(generators, name, 16)


def test_a_generator_that_hangs_is_ended_and_the_same_rows_follow(generators, monkeypatch):
    before = drawn(generators, "word_sorting", 3)
    generators._child.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(TooSlow):
        patch.setattr(generating, "PROMPT_SECONDS", 0.2)
        next(generators.rows("word_sorting", {}))
    assert drawn(generators, "word_sorting", 3) == before
