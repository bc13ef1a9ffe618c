import pytest

from passband.reviewing.page.transcripts import turns_in, turns_of
from passband.types import Rollout


@pytest.mark.parametrize(
    ("text", "thinking", "reasoning", "reply"),
    [
        ("<think>Hm.</think>Four.", False, "Hm.", "Four."),
        ("Hm.</think>Four.", True, "Hm.", "Four."),
        ("[THINK]Hm.[/THINK]Four.", False, "Hm.", "Four."),
        ("<think>Hm.</think>Three.<think>No", False, "Hm.\n\nThree.\n\nNo", None),
        ("Hm, so", True, "Hm, so", None),
        ("Four.", False, "", "Four."),
    ],
)
def test_reasoning_is_set_apart_as_the_verifier_does(text, thinking, reasoning, reply):
    (turn,) = turns_of(Rollout(text), thinking=thinking)
    assert (turn.reasoning, turn.text) == (reasoning, reply)


def test_calls_and_results_are_readable_whatever_they_hold():
    calls = [
        {"id": "1", "function": {"name": "run", "arguments": '{"code": "a\\nb", "tries": 2}'}},
        {"id": "2", "function": {"name": "look", "arguments": "{broken"}},
    ]
    asked, answered = turns_in(
        [
            {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "2", "content": [1, {"a": None}]},
        ]
    )
    assert asked.calls == [("run", [("code", "a\nb"), ("tries", "2")]), ("look", [("arguments", "{broken")])]
    assert (asked.reasoning, answered.tool, answered.text) == ("Hm.", "look", '[1, {"a": null}]')


def test_reasoning_in_a_messages_text_is_shown_beside_that_in_its_own_field():
    (turn,) = turns_in([{"role": "assistant", "reasoning": "First", "content": "<think>Second</think>4"}])
    assert (turn.reasoning, turn.text) == ("First\n\nSecond", "4")
