import sqlite3
from contextlib import closing

import pytest

import passband
from passband import PassbandError, Rollout
from testbed.server import StandIn, uniform

TOPICS = ["apples in a crate", "trains on a bridge", "a leaking tank", "compound interest", "stars", "dice"]
ROWS = [{"id": f"p{n}", "question": f"Count {topic}?", "answer": "yes"} for n, topic in enumerate(TOPICS)]
AFTER_THE_PROMPT = {"completions": "", "rendered": "\n", "prefilled": "\n\n"}
"""What stands between a question and the reply so far, in the text that the stand-in passes on."""


def writer(*ways):
    """Writes tokens of four characters, stops with a chance of 1 in 40 at each, and is right only after 20."""

    def respond(prompt, seed):
        question, _, rest = prompt.partition("?")
        head = rest.lstrip("\n")
        goes_on = rest[: len(rest) - len(head)] in map(AFTER_THE_PROMPT.get, ways)
        text, at = "", len(head) // 4 if goes_on else 0
        while at < 3 or uniform(question, seed, at) > 1 / 40:
            text, at = text + f"{int(1000 * uniform(seed, at)):03} ", at + 1
        return text + ("yes." if at >= 20 else "not.")

    return respond


def right(response, gold):
    return response.endswith("yes.")


def build(out, server, max_tokens, **settings):
    facts = {
        "model": server.model,
        "checkpoint": "step-0",
        "license": "MIT",
        "no_eval": True,
        "verifier": right,
    }
    facts |= {"rollouts": 8, "band": (0, 1), "max_truncated": 1, "concurrency": 4} | settings
    facts |= {} if facts.get("offline") else {"endpoint": server.url}
    return passband.build(ROWS, out=out, max_tokens=max_tokens, progress=False, **facts)


def stored(out):
    with passband.Folder(out) as folder:
        rows = sorted(folder.rows("prompts"), key=lambda row: row["id"])
        return [rollout for row in rows for rollout in folder.stored(row)]


def text_bytes(out):
    with closing(sqlite3.connect(out / "ledger.sqlite")) as db:
        return db.execute("SELECT sum(length(text)) FROM rollouts").fetchone()[0]


@pytest.mark.parametrize("first", [None, 80])
def test_a_lower_limit_draws_nothing_and_gives_what_plan_showed(tmp_path, first):
    with StandIn(writer()) as server:
        build(tmp_path, server, first, band=(0.1, 1))
        (planned,) = passband.plan(tmp_path, max_tokens=[30]).limits
        kept = {row["id"] for row in passband.Folder(tmp_path).rows("prompts")}
        build(tmp_path, server, first)
        before, size = stored(tmp_path), text_bytes(tmp_path)
    built = build(tmp_path, server, 30, band=(0.1, 1))
    assert planned.leave
    assert {row["id"] for row in built.prompts} == kept - set(planned.leave)
    assert built.counts.outcomes["truncated"] == round(planned.cut * 48)
    assert (built.cost.rollouts, text_bytes(tmp_path)) == (0, size)
    assert "another token limit" in repr(built)
    assert passband.audit(tmp_path)
    build(tmp_path, server, 30)
    for old, new in zip(before, stored(tmp_path), strict=True):
        assert (new.text, new.tokens, new.truncated) == (old.text[:120], min(old.tokens, 30), old.tokens > 30)


@pytest.mark.parametrize(
    ("way", "flavour", "limit"),
    [
        ("completions", "vllm", 60),
        ("rendered", "vllm", None),
        ("prefilled", "vllm", 60),
        ("prefilled", "llama", 60),
    ],
)
def test_a_higher_limit_pays_only_for_the_rest_of_what_was_cut_off(tmp_path, way, flavour, limit):
    api = "completions" if way == "completions" else "chat"
    with StandIn(writer(way), flavour) as server:
        build(tmp_path, server, 25, api=api)
        before = stored(tmp_path)
        built = build(tmp_path, server, limit, api=api)
        assert build(tmp_path, server, limit, api=api).cost.rollouts == 0
    after, cut = stored(tmp_path), sum(rollout.truncated for rollout in before)
    for old, new in zip(before, after, strict=True):
        assert new.text.startswith(old.text) and (new.text != old.text) == old.truncated
        assert new.tokens == len(new.text) // 4 <= (limit or 10**6)
        assert new.verdict.solved == new.text.endswith("yes.") == (not new.truncated and new.tokens > 20)
    assert 0 < cut == built.cost.rollouts == built.provenance.reuse.continued
    assert built.cost.tokens == sum(r.tokens for r in after) - sum(r.tokens for r in before)
    assert passband.audit(tmp_path)


def test_where_the_server_only_starts_again_everything_is_drawn_again(tmp_path):
    with StandIn(writer()) as server:
        build(tmp_path, server, 25)
        built = build(tmp_path, server, 60)
        assert (built.cost.rollouts, built.provenance.reuse) == (48, None)
        cost = build(tmp_path, server, 40).cost
        assert (cost.rollouts, cost.probes) == (0, 0)


def test_with_nothing_cut_off_no_server_is_needed_for_a_higher_limit(tmp_path):
    with StandIn(writer()) as server:
        build(tmp_path, server, 2000)
    assert build(tmp_path, server, None).provenance.reuse.whole == 48


def test_a_continuation_that_was_put_off_is_never_drawn_afresh(tmp_path):
    with StandIn(writer("prefilled")) as server:
        build(tmp_path, server, 25)
        before = stored(tmp_path)
        build(tmp_path, server, 60, rollouts=4)
        server.respond = writer()
        with pytest.raises(PassbandError, match="this policy cannot"):
            build(tmp_path, server, 60)
        with pytest.raises(PassbandError, match="this policy cannot"):
            build(tmp_path, server, 60, offline=True)
        server.respond = writer("prefilled")
        build(tmp_path, server, 90)
    assert all(new.text.startswith(old.text) for old, new in zip(before, stored(tmp_path), strict=True))


def test_a_stop_string_that_the_old_limit_cut_in_two_ends_the_rollout(tmp_path):
    def respond(prompt, seed):
        whole = "Count" + "x" * 33 + "</answer> and on"
        return f"{seed}" if "boat" in prompt else whole[len(prompt.partition("?")[2]) :]

    with StandIn(respond) as server:
        for limit in (10, 30):
            build(tmp_path, server, limit, api="completions", stop=["</answer>"])
    assert {(rollout.text[-10:], rollout.truncated) for rollout in stored(tmp_path)} == {
        ("x</answer>", False)
    }


def test_the_audit_notices_a_change_to_the_text_that_was_taken_over(tmp_path):
    with StandIn(writer()) as server:
        build(tmp_path, server, 80)
        build(tmp_path, server, 30)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
        db.execute("UPDATE rollouts SET text = (SELECT text FROM rollouts WHERE rowid = 2) WHERE rowid = 1")
    assert "have changed since the build" in repr(passband.audit(tmp_path))


def test_rollouts_whose_tokens_nobody_counted_are_not_reused(tmp_path):
    class Uncounted:
        def generate(self, prompt, seeds):
            return [Rollout(writer()(prompt[0]["content"], seed)) for seed in seeds]

    facts = {"model": "m", "checkpoint": "step-0", "license": "MIT", "no_eval": True, "verifier": right}
    for limit in (80, 30):
        built = passband.build(
            ROWS, policy=Uncounted(), out=tmp_path, max_tokens=limit, rollouts=8, progress=False, **facts
        )
        assert built.cost.rollouts == 48
