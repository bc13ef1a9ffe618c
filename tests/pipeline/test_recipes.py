import pytest

import passband
from passband import PassbandError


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
        ('instruction = "Use \\sqrt."', "single quotes"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(lab, text, message):
    with pytest.raises(PassbandError, match=message):
        passband.build(config=recipe_file(lab, text))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--temperature", "0"], "--temperature"),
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
