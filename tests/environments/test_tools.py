"""What TRL's GRPOTrainer does with `tools` and `environment_factory`, passband does too."""

import sqlite3

import pytest

import passband
from passband.environments.hosting import score_of
from passband.environments.versions import version_of
from passband.errors import PassbandError
from passband.types import USABLE
from testbed import shop
from testbed.server import calling
from testbed.shop import Shelf, counted_right

ROWS = [{"question": f"Multiply {a} by {a + 11}.", "answer": str(a * (a + 11))} for a in (3, 40)]
ANY_RATE = {"band": (0, 1), "rollouts": 2}


def multiply(a: int, b: int) -> int:
    """Multiply two numbers.

    Args:
        a: The first.
        b: The second.
    """
    if a == 40:
        raise ValueError("too large")
    return a * b


async def wait() -> str:
    """Wait a moment."""
    return "waited"


def stored(lab):
    with passband.Folder(lab.out) as folder:
        rows = sorted((row for bucket in USABLE for row in folder.rows(bucket)), key=lambda row: row["gold"])
        return [(row, folder.stored(row)) for row in rows]


def multiplying(prompt, seed):
    asked, *turns = prompt.split("\n\n")
    if turns or not asked.startswith("Multiply"):
        return f"Attempt {seed}: \\boxed{{{prompt.split()[-1]}}}"
    a = int(asked.split()[1])
    reply = calling("wait")
    for call in (calling("multiply", a=a, b=a + 11), calling("divide")):
        reply.messages[0]["tool_calls"] += call.messages[0]["tool_calls"]
    return reply


def test_plain_functions_are_described_run_and_ordered_as_in_trl_and_a_verifier_judges_the_answer(store):
    from transformers.utils import get_json_schema

    store.server.respond = lambda prompt, seed: (
        f"Attempt {seed}: \\boxed{{42}}" if "waited" in prompt else multiplying(prompt, seed)
    )
    store.build([*ROWS, ROWS[0] | {"note": "again"}], tools=[multiply, wait], **ANY_RATE)
    (large, failed), (small, worked) = stored(store)
    assert (small["successes"], large["successes"]) == (2, 0) and worked[0].reward == 1
    assert worked[0].episode.tools == [get_json_schema(multiply), get_json_schema(wait)]
    missing = "{'error': 'Tool divide not found.'}"
    assert [m["content"] for m in worked[0].messages[1:4]] == ["42", missing, "waited"]
    assert failed[0].messages[1]["content"] == "{'error': 'too large'}"
    # The tools never see a row, so its columns tell nothing apart, and a new gold needs no new episode.
    assert [row["reason"] for row in store.bucket("removed")] == ["duplicate"]
    again = store.build([ROWS[0], ROWS[1] | {"answer": "42"}], tools=[multiply, wait], **ANY_RATE)
    assert (again.cost.rollouts, again.counts.outcomes["solved"]) == (0, 4)


def test_a_factorys_instances_are_reset_with_the_row_reused_and_kept_on_one_thread(store):
    made = []

    class Database(Shelf):
        def __init__(self):
            made.append(self)
            self.db = sqlite3.connect(":memory:")

        def reset(self, **row):
            super().reset(**row)
            self.looked = False
            return f" It is in aisle {row['shelf']}."

        def stock(self) -> str:
            """Look at the shelf."""
            (self.looked,) = self.db.execute("SELECT 1").fetchone()
            return super().stock()

        async def get_reward(self):
            return 0.5 * self.looked

    store.build(environment_factory=Database, reward_funcs=counted_right, episodes_in_flight=2)
    assert len(made) <= 2
    for row, episodes in stored(store):
        assert episodes[0].episode.opening[0]["content"] == f"{shop.PROMPT} It is in aisle {row['shelf']}."
        assert [tool["function"]["name"] for tool in episodes[0].episode.tools] == ["stock"]
        if row["rate"] in (0, 1):
            assert {episode.reward for episode in episodes} == {(row["rate"] + 0.5) / 2}


def test_the_command_and_python_name_one_environment(store):
    from passband.cli import main

    main(store.arguments(environment_factory="testbed.shop:Shelf", verifier="testbed.shop:counted_right"))
    assert {row["rate"] for row in store.bucket("prompts")} == {0.5}
    assert passband.build(config=store.out).cost.rollouts == 0
    assert store.build(environment_factory=Shelf, verifier=counted_right).cost.rollouts == 0


def test_a_dict_of_factories_is_chosen_by_the_environment_column(store):
    rows = [
        row | {"environment": name} for row, name in zip(shop.tasks([1, 1]), ["shelf", "attic"], strict=True)
    ]
    store.build(rows, environment_factory={"shelf": Shelf}, reward_funcs=[counted_right], **ANY_RATE)
    assert [row["successes"] for row in store.bucket("prompts")] == [2]
    assert "'attic'" in store.bucket("removed")[0]["detail"]


@pytest.mark.parametrize(("limit", "stop"), [({"max_turns": 1}, "max_turns"), ({"max_tokens": 10}, "length")])
def test_at_a_limit_the_last_calls_get_no_answer_and_the_episode_is_still_rewarded(store, limit, stop):
    def called(completions, **columns):
        return [
            float(completion[-1]["tool_calls"][0]["function"]["arguments"] == {})
            for completion in completions
        ]

    store.build(shop.tasks([1]), environment_factory=Shelf, reward_funcs=called, **limit, **ANY_RATE)
    ((_, episodes),) = stored(store)
    assert {(len(episode.messages), episode.stop, episode.reward) for episode in episodes} == {(1, stop, 1)}


def test_the_token_limit_is_shared_by_an_episodes_turns(store):
    store.build(
        shop.tasks([1]), environment_factory=Shelf, reward_funcs=counted_right, max_tokens=100, **ANY_RATE
    )
    assert sorted({turn.body["max_tokens"] for turn in store.turns()}) == [100 - 8 - 5, 100]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tools": [lambda a: a]}, "type hints and a Google-style docstring"),
        ({"environment_factory": dict}, "needs a method reset"),
        ({"environment_factory": Shelf}, "which column holds the gold"),
        ({"environment_factory": Shelf, "reward_funcs": multiply}, "must take `completions`"),
    ],
)
def test_mistakes_are_refused_before_any_request(store, settings, said):
    with pytest.raises(PassbandError, match=said):
        store.build(**settings)
    assert not store.server.log


def test_code_without_a_version_gets_a_new_one_when_what_it_uses_is_edited(tmp_path):
    from passband._support.user_code import imported

    def version(prices="{'fig': 2}", tax="1.2", other="1"):
        (tmp_path / "till.py").write_text(
            f"PRICES = {prices}\nOTHER = {other}\ndef taxed(x): return x * {tax}\n"
            "def price(item): return taxed(PRICES[item])\n"
        )
        return version_of(imported(f"{tmp_path}/till.py:price")[1])

    assert version() == version(other="100")
    assert len({version(), version(prices="{'fig': 30}"), version(tax="1.2500")}) == 3


def test_a_version_follows_what_an_object_was_given_and_not_what_it_remembers():
    class Till:
        def __init__(self, prices, rule=None):
            self._prices, self.rule, self.sold = prices, rule, []

    used = Till({"tea": [2]})
    used.sold.append("tea")
    assert version_of(used) == version_of(Till({"tea": [2]}))
    others = Till({"tea": [3]}), Till({"tea": [2]}, rule=lambda price: price)
    assert version_of(used) not in map(version_of, others)


def test_an_episodes_verdict_is_worth_what_a_verifiers_is():
    verdicts = [("solved", 0.9), ("wrong", 0.25), ("wrong", 73)]
    assert [score_of(passband.Verdict(outcome, score=score)) for outcome, score in verdicts] == [1, 0.25, 0]
