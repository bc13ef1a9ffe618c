import json
import re
from pathlib import Path

import passband
from tests.shown_output import roughly, wording_and_numbers

README = Path(__file__).parents[1] / "README.md"


def test_the_demo_builds_a_set_on_a_real_model_and_it_passes_the_audit(passband_command, tmp_path):
    done = passband_command("demo", "--out", tmp_path / "demo")
    assert done.returncode == 0, done.stderr
    assert "--max-tokens" not in done.stdout
    record = json.loads((tmp_path / "demo/provenance.json").read_text())
    assert record["counts"]["buckets"]["prompts"] >= 5
    assert record["decontamination"]["value"]["suites"][0]["leaked"] == 4
    assert record["policy"]["checkpoint"]["status"] == "observed"
    result = passband.audit(tmp_path / "demo")
    assert result, result
    assert not result.unchecked
    assert_the_readme_shows(done.stdout)


def assert_the_readme_shows(printed):
    """Up to measuring, exactly. What the model samples depends on the processor's rounding."""
    shown = re.search(r"\$ make demo.*?\n(.*?)```", README.read_text(), re.DOTALL)[1]
    certain, sampled = shown.split("  kept")
    assert printed.startswith(certain)
    lines = list(map(wording_and_numbers, printed.splitlines()))
    for line in set(f"  kept{sampled}".splitlines()) - {"..."}:
        assert roughly(line, within=5) in lines, printed
