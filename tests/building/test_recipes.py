import pytest

import passband
from passband import PassbandError
from passband.cli import main
from tests.building.lab import problems, write_rows


def recipe_file(lab, text):
    usual = f"""
        pools = ["pool.jsonl"]
        out = "run"
        model = "{lab.server.model}"
        endpoint = "{lab.server.url}"
        checkpoint = "step-1"
        license = "MIT"
        no-eval = true
    """
    path = lab.folder / "recipe.toml"
    path.write_text(usual + text)
    return path


def test_flags_override_the_file_and_its_paths_are_its_own(lab, passband_command):
    path = recipe_file(lab, "rollouts = 4\nband = [0.1, 0.9]\ntemperature = 0.5")
    done = passband_command("build", "--config", path, "--temperature", "1.0", "--band", "0.25", "0.75")
    assert done.returncode == 0, done.stderr
    recipe = lab.provenance()["recipe"]
    assert (recipe["rollouts"], recipe["band"], recipe["temperature"]) == (4, [0.25, 0.75], 1.0)


def test_a_recipe_saved_on_windows_reads_the_same(lab):
    path = recipe_file(lab, "rollouts = 4\nsystem = '''Réponds.\nVite.'''")
    first = passband.build(config=path).prompts
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert passband.build(config=path).prompts == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rolouts = 4", "Did you mean rollouts"),
        ("band = [20, 80]", "band needs"),
        ("rollouts = ", "not valid TOML"),
        ('instruction = "Put it in \\boxed{}."', "single quotes"),
        ('instruction = "Write 2 \\times 3."', "single quotes"),
        ('prompt_column = "{question} Use \\boxed{}."', "single quotes"),
        ('eval = [{path = "suite.jsonl", revision = 3.10}]', "Put it in quotes"),
        ('Columns = ["levle"]', "no pool has the column 'levle'"),
        ('instruction = "Use \\sqrt."', "single quotes"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(lab, text, message):
    with pytest.raises(PassbandError, match=message):
        passband.build(config=recipe_file(lab, text))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--temperature", "0"], "--temperature: 0 samples greedily"),
        (["--rollouts", "many"], "--rollouts"),
        (["--bandd", "0.1"], "--band"),
        (["--from", "nowhere"], "holds no finished build"),
    ],
)
def test_a_mistake_in_a_flag_gets_one_plain_message(lab, passband_command, words, message):
    failed = passband_command(*lab.arguments(), *words)
    assert failed.returncode
    assert message in failed.stderr
    assert len(failed.stderr.splitlines()) == 1
    assert not lab.server.completions


def test_chat_template_options_keep_their_type_on_the_command_line(lab, passband_command):
    done = passband_command(*lab.arguments(rollouts=4), "--chat-template-kwargs.enable_thinking", "false")
    assert done.returncode == 0, done.stderr
    assert lab.asked()[0].body["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_build_folder_inside_its_pool_is_refused(lab):
    with pytest.raises(PassbandError, match="is inside"):
        lab.build(lab.folder)


def test_a_pool_that_an_output_would_replace_is_refused(lab):
    pool = lab.pool.rename(lab.folder / "prompts.jsonl")
    with pytest.raises(PassbandError, match="would replace"):
        lab.build(pool, out=lab.folder)
    with pytest.raises(PassbandError, match="is a file"):
        lab.build(pool, out=write_rows(lab.folder / "notes.jsonl", []))


def test_every_file_after_eval_is_a_suite(lab):
    suites = [write_rows(lab.folder / f"suite{i}.jsonl", lab.rows[i : i + 1]) for i in range(2)]
    main([*lab.arguments(rollouts=2, no_eval=False), "--top-k", "-1", "--eval", *map(str, suites)])
    record = lab.provenance()
    assert [source["name"] for source in record["sources"]] == ["pool"]
    assert [suite["name"] for suite in record["suites"]] == ["suite0", "suite1"]


def test_adding_a_batch_twice_adds_it_once(lab):
    lab.build(rollouts=2)
    batch = lab.add_pool("more", problems(5, start=40))
    first = passband.build(config=lab.out, add=batch)
    assert first.counts.read == 45
    assert passband.build(config=lab.out, add=batch).provenance == first.provenance


def test_rows_that_differ_only_in_a_replaced_system_prompt_are_duplicates(lab):
    systems = ["Be brief.", "You are a careful mathematician who explains everything at length to children."]
    rows = [row | {"system_prompt": system} for row in lab.rows[:12] for system in systems]
    built = lab.build(write_rows(lab.pool, rows), system="Think first.", rollouts=4)
    assert built.counts.reasons["removed"] == {"duplicate": 12}
    assert passband.audit(lab.out)
