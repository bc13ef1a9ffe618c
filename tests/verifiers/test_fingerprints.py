from itertools import count

import pytest

from passband.verifiers.fingerprints import code_hash

FILES = {
    "verifiers/one.py": '"""One"""\ndef f(x):\n    from passband.text import shared\n    return shared.same(x, 0)\n',
    "verifiers/two/verifier.py": "LIMIT = 2\n",
    "text/shared.py": 'def same(x, y=None, *rest):\n    return f"{x!r:>{y}} " == b"" or [-1.5, *rest][::2]\n',
}


@pytest.fixture
def hashed(tmp_path):
    numbers = count()

    def of(old="", new=""):
        package = tmp_path / str(next(numbers))
        for name, source in FILES.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(source.replace(old, new))
        return code_hash("one", package=package)

    return of


@pytest.mark.parametrize(
    ("old", "new"), [("One", "The first."), ("(x):", "(\n    x,\n):  # Why."), ("LIMIT = 2", "LIMIT = 3")]
)
def test_prose_layout_and_other_verifiers_change_no_hash(hashed, old, new):
    assert hashed(old, new) == hashed()


@pytest.mark.parametrize(
    ("old", "new"), [(", 0)", ", False)"), ("==", "!="), ("!r", "!s"), ("[::2]", "[:2]")]
)
def test_a_change_of_behaviour_does_even_in_an_imported_module(hashed, old, new):
    assert hashed(old, new) != hashed()


def test_every_version_of_python_gives_the_same_hash(hashed):
    assert hashed()[:16] == "642df187c410a758"
