"""Checks a core installation. Run it with that environment's Python, from outside the checkout."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import passband

ROOT = Path(__file__).resolve().parents[1]
assert not Path(passband.__file__).is_relative_to(ROOT / "src")
assert find_spec("torch") is None
sys.path.append(str(ROOT))

from tests.building.lab import Lab  # noqa: E402


def run(*arguments):
    return subprocess.run(
        [Path(sys.executable).with_name("passband"), *arguments], capture_output=True, text=True
    )


lab = Lab(Path.cwd())
Path("suite.jsonl").write_text(json.dumps({"question": "Which prime follows 89?"}))
with lab.server:
    for arguments in (
        lab.arguments(eval="suite.jsonl", matcher="plain"),
        ["audit", "run"],
        ["export", "run", "--format", "verl", "--out", "train.parquet"],
        ["review", "run", "--export", "sheet.xlsx"],
        ["plan", "run"],
        ["replenish", "run"],
    ):
        done = run(*arguments)
        assert done.returncode == 0, done.stderr
for extra, arguments in {
    "local": ["demo"],
    "hub": ["inspect", "hf:some/dataset"],
    "ray": ["verify", "pool.jsonl", "--ray", "auto"],
}.items():
    refused = run(*arguments)
    assert f"`{extra}` extra" in refused.stderr, refused.stderr
print(f"passband works as installed, on Python {sys.version.split()[0]}")
