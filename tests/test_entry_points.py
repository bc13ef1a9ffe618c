import pkgutil
from importlib import import_module

import pytest

import passband
from passband.cli import COMMANDS


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"demo"}))
def test_a_command_is_a_function_that_no_submodule_can_shadow(name):
    assert getattr(passband, name).__name__ == name
    assert name in passband.__all__
    assert name not in {module.name for module in pkgutil.iter_modules(passband.__path__)}


@pytest.mark.parametrize(
    "package", ["", ".contamination", ".curriculum", ".history", ".replenishing", ".reviewing", ".selecting"]
)
def test_a_package_loads_each_of_its_public_names_and_no_other(package):
    module = import_module(f"passband{package}")
    assert all(getattr(module, name) is not None for name in module.__all__)
    assert not hasattr(module, "missing")


def test_inspect_reads_rows_in_memory_with_the_commands_settings():
    with passband.inspect([{"a": "One and one?", "b": "2"}], prompt_column="a", gold_column="b") as pool:
        assert [(prompt.prompt, prompt.gold) for prompt in pool] == [("One and one?", "2")]
        assert pool.origins[0].mapping["gold"] == "b"
