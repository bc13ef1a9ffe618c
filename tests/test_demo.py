import json

import passband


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
