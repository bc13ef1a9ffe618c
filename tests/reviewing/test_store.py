import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from passband import PassbandError
from passband.records.reviews import FILE, Review, Reviews, Undo


def said(id, verdict="hard", reviewer="first"):
    return Review(id=id, verdict=verdict, gold="1", reviewer=reviewer, text="")


def test_undo_restores_the_earlier_verdict_and_erases_nothing(tmp_path):
    store, first, second = Reviews(tmp_path), said("a"), said("a", "ambiguous", "second")
    store.add([first, second])
    assert store.by_id()["a"] == [second, first]
    store.add([Undo(undoes=second.serial, reviewer="second")])
    assert Reviews(tmp_path).by_id() == {"a": [first]}
    assert Reviews(tmp_path).of(Review) == [first, second]


def test_reviewers_who_write_at_once_lose_nothing(tmp_path):
    def work(reviewer):
        store = Reviews(tmp_path)
        for number in range(15):
            store.add([said(f"{reviewer}{number}")])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, "abcd"))
    assert len(Reviews(tmp_path).by_id()) == 60


@pytest.mark.parametrize(("cut", "left"), [(30, {"a", "c"}), (1, {"a", "b", "c"})])
def test_a_last_line_that_was_cut_short_harms_no_other(tmp_path, cut, left):
    Reviews(tmp_path).add([said("a"), said("b")])
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes()[:-cut])
    Reviews(tmp_path).add([said("c")])
    assert Reviews(tmp_path).by_id().keys() == left


def test_a_failed_write_saves_none_and_says_so(tmp_path, monkeypatch):
    store = Reviews(tmp_path)
    store.add([said("a")])

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PassbandError, match="No space left"):
        store.add([said("b"), said("c")])
    assert Reviews(tmp_path).by_id().keys() == {"a"}


@pytest.mark.parametrize(
    ("line", "message"), [("{oops", "line 2, is damaged"), ('{"version": 2}', "newer passband")]
)
def test_a_damaged_or_newer_line_is_refused(tmp_path, line, message):
    Reviews(tmp_path).add([said("a")])
    with (tmp_path / FILE).open("a") as file:
        print(line, file=file)
    with pytest.raises(PassbandError, match=message):
        Reviews(tmp_path)
