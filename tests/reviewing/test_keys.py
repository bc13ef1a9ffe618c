"""A key goes only to the server that it was named for."""

import pytest

import passband
from passband.building.recipes import load_recipe
from passband.recipe import Serving
from passband.recipe.api_keys import MOVED_KEY, NO_KEY, key_variable
from testbed.server import StandIn

THEIRS, OTHER, LOCAL = "https://a.example/v1", "https://b.example/v1", "http://localhost:8000/v1"


def test_the_stronger_model_is_sent_its_own_key_and_never_the_policys(built, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key-of-the-policy")
    with StandIn(lambda prompt, seed: rf"\boxed{{{seed}}}", model="wise") as adviser:
        asking = {"top_up": 0, "ask_model": "wise", "ask_endpoint": adviser.url, "limit": 1}
        adviser.api_key = "the-key-of-the-policy"
        with pytest.raises(passband.PassbandError, match=r"PASSBAND_ASK_KEY.*--ask-key-env"):
            passband.review(built.out, **asking)
        adviser.api_key = "the-key-of-the-adviser"
        monkeypatch.setenv("PASSBAND_ASK_KEY", adviser.api_key)
        passband.review(built.out, **asking)
        assert adviser.completions


@pytest.mark.parametrize(
    ("endpoint", "variable", "named", "sent"),
    [
        (LOCAL, "LAB_KEY", [], "LAB_KEY"),
        (THEIRS, "OPENAI_API_KEY", [], NO_KEY),
        (THEIRS, "HF_TOKEN", [], NO_KEY),
        (THEIRS, "LAB_KEY", ["https://a.example"], "LAB_KEY"),
        (THEIRS, "LAB_KEY", [OTHER], MOVED_KEY),
        (THEIRS, "LAB_KEY", [LOCAL], MOVED_KEY),
        (LOCAL, "LAB_KEY", [LOCAL, OTHER], MOVED_KEY),
        (THEIRS, "OPENAI_API_KEY", [OTHER], "OPENAI_API_KEY"),
    ],
)
def test_a_folder_chooses_no_key_for_another_machine(endpoint, variable, named, sent):
    assert key_variable(Serving.of(endpoint=endpoint, api_key_env=variable), named) == sent


def test_a_build_from_a_folder_sends_a_key_to_another_machine_only_if_named(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-of-the-builder")
    world.server.api_key = "a-key-of-the-builder"
    world.build()
    monkeypatch.setattr("passband.recipe.api_keys.is_loopback", lambda url: False)
    for settings in (
        {"config": world.out},
        {"from_": world.out, "checkpoint": "step-9", "out": f"{world.out}2"},
    ):
        with pytest.raises(passband.PassbandError, match="refused access"):
            passband.build(**settings)
    for named in ({"endpoint": world.server.url}, {"api_key_env": "OPENAI_API_KEY"}):
        assert passband.build(config=world.out, **named).prompts


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ({}, "LAB_KEY"),
        ({"endpoint": THEIRS}, "LAB_KEY"),
        ({"endpoint": OTHER}, MOVED_KEY),
        ({"endpoint": OTHER, "api_key_env": "LAB_KEY"}, "LAB_KEY"),
    ],
)
def test_a_recipe_files_key_does_not_follow_another_endpoint(tmp_path, typed, sent):
    (file := tmp_path / "recipe.toml").write_text(f"endpoint = '{THEIRS}'\napi_key_env = 'LAB_KEY'")
    assert load_recipe(file, typed, [], [], [], own_verifier=False).api_key_env == sent
