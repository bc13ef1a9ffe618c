"""Settings are visible as keywords: to type checkers, and at run time."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import passband
from passband.recipe import keywords
from tests.keywords import FUNCTIONS, keywords_module

IMPORTS = """from pathlib import Path
from passband import *
from passband.contamination import Encoder
from passband.recipe import Example
from passband.verifiers.base import Verifier
from passband.verifiers.rewards import make_trl_reward
encoder: Encoder
verifier: Verifier
"""
RIGHT = """build("pool.jsonl", eval=["a", "b"], max_tokens=3, temperature=1, checkpoint=500)
build(endpoint="http://localhost/v1", stop=["a", "b"], columns=("a",), band=[0.1, 1])
build(band=(0.1, 0.9), out=Path("run"), from_=Path("earlier"), model=Path("weights"), encoder=Path("e"))
build(verifier=verifier, encoder=encoder, chat_template_kwargs={"enable_thinking": False})
build(verifier=lambda response, gold: response == gold, order="easy_to_hard")
build(examples=[{"prompt": "1+1", "response": "2"}, Example(prompt="2+2", response="4")])
inspect("pool.csv", gold_column="result")
decontaminate("pool.csv", "suite.csv", encoder=encoder, leak_threshold=0.3, split="train")
verify("2", 2, answer_format="boxed", verifier=verifier)
make_trl_reward(max_tokens=9, verifier="math", row_verifiers=["mine:check"])
plan(steps=10, max_tokens=[256, 512])
review("run", sample=50, bucket="prompts")
select("log", "variance", keep=100), select("log", "limr", keep="10%")
replenish("run", generator="chain_sum", out=Path("more"))
report("log", band=(0.1, 0.9), solved_at=1)
Curriculum(["a"], rest=3, bands=[(0.2, 0.8), [0.1, 0.5]], retire_at=None)
Curriculum.load("run", group_size=4, recipe="dapo", refills=2)
"""
WRONG = """build(max_token=3)
build(max_tokens="x")
build(order="hard_to_easy")
build(band=0.5)
build(verifier=3)
inspect("pool.csv", max_tokens=3)
decontaminate("pool.csv", leak_threshold="low")
verify("2", 2, answer_format="box")
make_trl_reward(thinking="yes")
plan(step=10)
review("run", sample="all")
select("log", "variance", kept=100)
replenish("run", generator=3)
report("log", bands=(0.1, 0.9))
export("run", format="trl", out="set.jsonl", bucket="all")
Curriculum(["a"], rests=3)
Curriculum.load("run", group_size="4")
"""


def test_the_keywords_are_the_schemas():
    assert Path(keywords.__file__).read_text() == keywords_module(), "run: python -m tests.settings_page"


def test_mypy_rejects_the_wrong_calls_and_no_others(tmp_path):
    pytest.importorskip("mypy")
    program = IMPORTS + RIGHT + WRONG
    (tmp_path / "calls.py").write_text(program)
    command = [sys.executable, "-m", "mypy", tmp_path / "calls.py"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    rejected = dict.fromkeys(re.findall(r"calls\.py:(\d+): error", done.stdout))
    lines = [program.splitlines()[int(number) - 1] for number in rejected]
    assert lines == WRONG.splitlines(), done.stdout + done.stderr


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_signature_names_every_setting(function):
    parameters = inspect.signature(function).parameters
    assert set(function.schema.model_fields) <= set(parameters)
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())


def test_help_gives_defaults_and_meanings():
    text = pydoc.render_doc(passband.build, renderer=pydoc.plaintext)
    assert "temperature: 'float' = 1.0" in text
    assert "temperature: Sampling temperature." in text
    assert inspect.signature(passband.Curriculum).parameters["rest"].annotation == "int"


def test_completion_offers_names_that_are_not_loaded_yet():
    subprocess.run([sys.executable, "-c", "import passband; assert 'build' in dir(passband)"], check=True)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: passband.build("pool.csv", max_token=3), "max_tokens"),
        (lambda: passband.build(confg="recipe.toml"), "config"),
        (lambda: passband.inspect("pool.csv", suit=True), "suite"),
        (lambda: passband.inspect("pool.csv::glod=result"), "gold"),
        (lambda: passband.decontaminate("pool.csv", evals="suite.csv"), "eval"),
        (lambda: passband.audit("run", quik=True), "quick"),
        (lambda: passband.export("run", fromat="trl", out="set.jsonl"), "format"),
        (lambda: passband.report("run", bnad=(0.1, 0.9)), "band"),
        (lambda: passband.Curriculum(["a"], group_siz=4), "group_size"),
        (lambda: passband.Curriculum.load("run", bucket=["prompts"]), "buckets"),
        (lambda: passband.Curriculum.load("run", breath=2), "breadth"),
        (lambda: passband.Recipe.of(examples=[{"promt": "1", "response": "2"}]), "prompt"),
        (lambda: passband.Recipe.of(form="run"), "from"),
    ],
)
def test_an_unknown_setting_gets_the_nearest_of_its_own_kind(call, meant):
    with pytest.raises(passband.PassbandError, match=rf"there is no such setting\. Did you mean {meant}\?"):
        call()


def test_an_unknown_setting_does_not_hide_other_mistakes():
    with pytest.raises(passband.PassbandError) as caught:
        passband.Recipe.of(lisence="MIT", temperature="{hot}", pools=[{"path": "a", "splt": "b"}])
    assert sorted(line.split(":")[0] for line in str(caught.value).splitlines()) == [
        "lisence",
        "pools.0.splt",
        "temperature",
    ]
