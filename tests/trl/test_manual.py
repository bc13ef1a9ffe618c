import re
from pathlib import Path

from datasets import Dataset

from passband.curriculum import PRESETS, Rules
from tests.building.lab import Lab
from tests.trl.script import ROWS, correct, logged, make_trainer

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "training.md").read_text()


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=8)
    plain = make_trainer(tmp_path / "out", {"max_steps": 1})
    plain.save_model("model")
    names = {"model": "model", "args": plain.args, "dataset": Dataset.from_list(ROWS), "correct": correct}
    names |= {"roll_out": lambda id: (id, [0, 0.5] * 4), "update": lambda groups: None}
    pages = (DOCS.parent / "README.md").read_text() + PAGE + (DOCS / "own-trainer.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", pages, re.DOTALL):
        exec(example, names)
    assert {group["id"] for group in logged(tmp_path / "out")} <= set(names["trainer"].curriculum.ids)
    assert names["belongs_in_loss"]
    assert len(logged(tmp_path / "trained")) == 100 * 16


def test_every_rule_and_recipe_is_described():
    assert not [name for name in (*Rules.model_fields, *PRESETS) if f"`{name}`" not in PAGE]
