"""Audit, review and export of a build of episodes. An environment is code, so it runs only if it is named."""

import pytest

import passband
from testbed.shop import Shop

NAME, REPLAYED = "testbed.shop:Shop", "stored episodes earn their rewards"


def test_audit_plays_episodes_again_only_in_an_environment_that_is_named(store, monkeypatch):
    store.build(environment=NAME)
    store.server.log.clear()
    assert passband.audit(store.out, environment=NAME).differences[REPLAYED] == []
    run, plays = Shop.run, []

    async def generous(self, task, chat):
        plays.append(await run(self, task, chat))
        return 1

    monkeypatch.setattr(Shop, "run", generous)
    unnamed = passband.audit(store.out)
    assert unnamed and not plays and f"--environment {NAME}" in repr(unnamed)
    assert "earns 1, not 0" in passband.audit(store.out, environment=NAME).differences[REPLAYED][0]
    monkeypatch.setattr(Shop, "version", "2")
    assert "at version 1" in passband.audit(store.out, environment=Shop()).differences[REPLAYED][0]
    assert not store.server.log


def test_audit_notices_an_edited_state_or_reward(store):
    import sqlite3

    store.build(environment=NAME)
    with sqlite3.connect(store.out / "ledger.sqlite") as db:
        db.execute("UPDATE rollouts SET reward = 0.5 WHERE rowid = 1")
    db.close()
    path = store.out / "always_solved.jsonl"
    path.write_text(path.read_text().replace('"rate":1', '"rate":2', 1))
    found = repr(passband.audit(store.out))
    assert "its text or state is not the one" in found and "have changed since the build" in found


@pytest.mark.parametrize(("named", "rollouts"), [(None, 6), (NAME, 16)])
def test_a_review_tops_up_episodes_only_in_an_environment_that_is_named(store, named, rollouts):
    store.build(environment=NAME)
    queue = passband.review(store.out, environment=named)
    assert len(queue) >= 3 and {row["rollouts"] for row in queue} == {rollouts}
