"""Audit, review and export of a build of episodes. An environment is code, so it runs only if it is named."""

import json
import sqlite3
import urllib.request

import pytest

import passband
from passband.reviewing import Desk
from passband.reviewing.page import PageState, serving
from testbed import shop
from testbed.shop import Shelf, Shop, counted_right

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


def test_the_review_page_shows_an_episodes_transcript(store):
    store.build(environment=NAME)
    row = store.bucket("never_solved")[0]
    with (
        Desk(store.out) as desk,
        PageState(desk, top_up=False) as state,
        serving(state) as address,
        urllib.request.urlopen(f"{address}rollouts?id={row['id']}&sample=0") as page,
    ):
        shown = page.read().decode()
    parts = [
        shop.PROMPT,
        "<b>stock</b>",
        "Result of stock",
        f"The shelf holds {row['shelf']}",
        "It holds",
        "It ended by itself. Reward 0.",
    ]
    assert sorted(parts, key=shown.index) == parts


def test_an_export_holds_the_tasks_state_and_trls_settings_for_the_environment(store, tmp_path):
    tasks = [task | {"domain": "retail"} for task in shop.tasks([0.5] * 4)]
    store.build(tasks, environment_factory=Shelf, reward_funcs=counted_right, max_turns=4)
    exported = passband.export(store.out, format="trl", out=tmp_path / "train.jsonl")
    rows = [json.loads(line) for line in exported.path.read_text().splitlines()]
    assert [(row["shelf"], row["rate"]) for row in rows] == [
        (r["shelf"], 0.5) for r in store.bucket("prompts")
    ]
    assert rows[0]["domain"] == "retail"
    assert rows[0]["prompt"] == [{"role": "user", "content": shop.PROMPT}]
    assert "max_tool_calling_iterations=3," in exported.settings and "trl_reward" not in exported.settings


def test_a_verdict_on_one_task_leaves_the_others_with_its_text(store):
    store.build(environment=NAME)
    with Desk(store.out, reviewer="first") as desk:
        (item,) = desk.queue.fetch([store.bucket("never_solved")[0]["id"]])
        desk.save([desk.verdict(item, "ambiguous", "", "")])
    store.build(environment=NAME)
    assert [(row["id"], row["reason"]) for row in store.bucket("removed")] == [(item.id, "ambiguous")]
