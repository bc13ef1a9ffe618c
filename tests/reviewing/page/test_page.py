import http.client
import json
import subprocess
import sys
import threading
import urllib.request
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import pytest

import passband
from passband.records.reviews import Reviews
from passband.reviewing import Desk
from passband.reviewing.page import PageState, serving
from tests.reviewing.world import boxed, problems, rows_of

MARKUP = "<img src=x onerror='document.title=1'><script>document.title=1</script>"

ONE_PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture
def visitor(browser):
    """Opens another person's browser. A script error, a blocked resource or a request elsewhere fails the test."""
    faults, tabs = [], []

    def opened(address=None):
        tabs.append(tab := browser.new_page())
        tab.set_default_timeout(180_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        tab.on(
            "request",
            lambda request: urlsplit(request.url).hostname != "127.0.0.1" and faults.append(request.url),
        )
        if address:
            tab.goto(address)
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert not faults


@pytest.fixture
def page(visitor):
    return visitor()


@contextmanager
def served(world, **options):
    with (
        Desk(world.out) as desk,
        PageState(desk, **{"top_up": False} | options) as state,
        serving(state) as address,
    ):
        yield address


def press(page, key):
    """A key that leads to another page."""
    page.wait_for_selector("body[data-ready]")
    with page.expect_navigation():
        page.keyboard.press(key)
    page.wait_for_selector("body[data-ready]")


def fetch(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
        return response.read().decode()


def showing(page):
    return page.input_value("[name=id]")


def test_review_reload_undo_rebuild(built, page):
    command = [sys.executable, "-m", "passband", "review", built.out, "--no-browser", "--reviewer", "first"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline())
            assert showing(page) == "wrong"
            assert page.locator("#problem math mfrac").is_visible()
            page.wait_for_selector("#evidence[data-rollouts='16']")
            page.click(".group summary")
            assert "Working it through" in page.inner_text(".rollout")

            page.keyboard.press("2")
            page.keyboard.type("see the solution")
            press(page, "Enter")
            assert "cannot use" in page.inner_text("#error")
            assert not Reviews(built.out).standing()
            page.keyboard.type("9/10")
            press(page, "Enter")
            assert showing(page) == "rounded"
            page.keyboard.press("n")
            page.keyboard.type("3.3 is 10/3, u see")
            page.keyboard.press("Enter")
            press(page, "4")
            press(page, "1")

            page.reload()
            assert page.inner_text("#progress").startswith("3 of")
            press(page, "u")
            assert (showing(page), page.inner_text("#progress")[0]) == ("figure", "2")
            press(page, "3")
            assert [(r.id, r.verdict, r.note, r.reviewer) for r in Reviews(built.out).standing()] == [
                ("wrong", "wrong_gold", "", "first"),
                ("rounded", "verifier_failure", "3.3 is 10/3, u see", "first"),
                ("figure", "ambiguous", "", "first"),
            ]

            # A build cannot start while a top-up holds the folder.
            with Desk(built.out) as desk:
                waiting = [item.id for item in desk.queue.ranked() if not desk.reviews_of(item)]
            for id in waiting:
                page.goto(page.url.partition("?")[0] + f"?id={id}")
                page.wait_for_selector("#evidence[data-rollouts='16']")
            built.build()
            rows = built.rows()
            assert (rows["wrong"]["bucket"], rows["wrong"]["gold"]) == ("always_solved", "9/10")
            assert rows["figure"]["reason"] == "ambiguous"
            assert passband.audit(built.out)
            page.goto(page.url.partition("?")[0] + "?id=wrong")
            assert "16 of 16 attempts accepted" in page.inner_text("#evidence")

            (built.out / "report.html").unlink()
            # It ends as on Ctrl-C, which a process that was started in the background ignores.
            process.terminate()
            assert "Reviewed: 1 wrong reference" in process.communicate()[0]
            assert process.returncode == 0
            assert (built.out / "report.html").exists()
        finally:
            process.kill()


def test_prompts_answers_and_notes_stay_text(world, page):
    world.use(
        problems() | {MARKUP: (f"{MARKUP} Pay $5 or $6?", "5", lambda seed: MARKUP + boxed(MARKUP)(seed))}
    )
    world.build()
    world.say(MARKUP, "hard", note=MARKUP, reviewer=MARKUP)
    with served(world) as address:
        page.goto(f"{address}?{urlencode({'id': MARKUP})}")
        page.click(".group summary")
        assert page.inner_text("#problem") == f"{MARKUP} Pay $5 or $6?"
        assert MARKUP in page.inner_text(".rollout")
        assert MARKUP in page.inner_text(".earlier")
        assert "Only 4 attempts" in page.inner_text("#shortfall")
        assert (page.locator("body img, body script").count(), page.title()) == (0, "Review of run")


def test_a_sample_gives_an_estimate_and_can_be_continued(world, page):
    world.use(problems(never=70)).build()
    with Desk(world.out) as desk:
        desk.sample(size=10)
        with PageState(desk, view="never_solved", top_up=False) as state, serving(state) as address:
            page.goto(address)
            assert "An estimate appears after the first 10" in page.inner_text("#estimate")
            for key in "1111111133":
                press(page, key)
            assert "from 10 verdicts" in page.inner_text("#estimate")
            page.click("#finished button")
            page.wait_for_selector("#problem")
            assert page.inner_text("#progress") == "10 of 60 reviewed"


def test_the_page_neither_waits_for_a_slow_policy_nor_is_kept_open_by_it(built):
    asked = threading.Event()
    built.server.faults = lambda request: asked.set() or "hang"
    with Desk(built.out) as desk, PageState(desk) as state, serving(state) as address:
        assert "More are on their way" in fetch(address)
        assert asked.wait(180)
    assert passband.audit(built.out)


def test_a_broken_test_is_pointed_out_and_corrected_in_place(world, page):
    def code(seed):
        return f"```python\ndef double(n):\n    return n + n  # try {seed}\n```"

    tests = "assert double(1) == 2\nassert double(2) == 5"
    world.use(problems() | {"double": ("Write double(n), for $n$ and $2n$.", tests, code)}).build()
    with served(world) as address:
        page.goto(f"{address}?id=double")
        assert "for $n$ and $2n$" in page.inner_text("#problem")
        assert "4 of 4 attempts pass the tests before line 2" in page.inner_text("#suspicion")
        assert (
            page.inner_text(".group .reason")
            == "a test fails at line 2: AssertionError\nassert double(2) == 5"
        )
        page.keyboard.press("2")
        assert page.input_value("#corrected") == tests
        for key in ("Control+End", "Backspace", "4", "Enter"):
            page.keyboard.press(key)
        page.keyboard.type("assert double(0) == 0")
        press(page, "Control+Enter")
        assert page.inner_text("#status").endswith("(3 lines)")
    with pytest.raises(passband.PassbandError, match="Give the tests"):
        world.say("double", "wrong_gold", "4")
    world.build()
    row = world.rows()["double"]
    assert (row["bucket"], row["gold"]) == ("always_solved", f"{tests[:-1]}4\nassert double(0) == 0")


def test_reviewers_get_different_prompts_and_keep_their_own_names_and_verdicts(built, visitor):
    def standing():
        return [(review.id, review.verdict, review.reviewer) for review in Reviews(built.out).standing()]

    with served(built) as address, served(built) as elsewhere:
        # All three have one login. The first two share an address as well.
        first, second, third = visitor(address), visitor(address), visitor(elsewhere)
        assert [showing(tab) for tab in (first, second, third)] == ["wrong", "rounded", "figure"]
        login, *others = (tab.input_value("#name") for tab in (first, second, third))
        assert others == [f"{login} (2)", f"{login} (3)"]

        second.fill("#name", "Zoë; B")
        second.keyboard.press("Escape")
        press(second, "ArrowRight")
        passed = showing(second)
        assert passed not in ("wrong", "rounded", "figure")
        press(second, "1")
        third.goto(f"{elsewhere}?id=wrong")
        assert f"{login} has this problem open too" in third.inner_text("#others")
        assert third.is_disabled("#undo button")

        first.keyboard.press("2")
        press(first, "Enter")
        third.wait_for_selector(
            "#others:has-text('has just given this problem a verdict: wrong reference →')"
        )
        press(third, "1")
        assert f"got {login}'s verdict" in third.inner_text("#error")
        assert standing() == [(passed, "hard", "Zoë; B"), ("wrong", "wrong_gold", login)]
        assert not third.locator(".earlier button").count()
        press(third, "1")
        press(second, "u")
        assert standing() == [("wrong", "wrong_gold", login), ("wrong", "hard", f"{login} (3)")]

        # Leaving gives a prompt up at once.
        second.reload()
        marked = second.locator(f"aside a[href$='id={showing(first)}']:has-text('open')")
        assert marked.count()
        first.goto("about:blank")
        assert any(second.reload() and not marked.count() for _ in range(50))
    assert not (built.out / ".review-claims.json").exists()


def test_notes_and_corrections_stay_with_their_problem(built, page):
    def write_note(text):
        page.keyboard.press("n")
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    with served(built) as address:
        page.goto(address)
        write_note("it telescopes")
        press(page, "ArrowRight")
        assert page.input_value("#note") == ""
        write_note("rounded")
        press(page, "ArrowLeft")
        page.keyboard.press("2")
        page.keyboard.type("7/10")
        press(page, "Enter")
        assert page.inner_text("#status") == "Saved: wrong reference → 7/10"
        press(page, "u")
        assert (page.input_value("#note"), page.input_value("#corrected")) == ("it telescopes", "7/10")
        page.keyboard.press("2")
        press(page, "Enter")
        assert (showing(page), page.input_value("#note")) == ("rounded", "rounded")

        for addition in ", surely", ", still":
            page.goto(f"{address}?id=wrong")
            write_note(addition)
            page.keyboard.press("2")
            press(page, "Enter")
            built.build()
    saved = Reviews(built.out).standing()[-1]
    assert (saved.corrected_gold, saved.note) == ("7/10", "it telescopes, surely, still")


def test_a_long_attempt_is_read_by_keyboard_with_the_problem_in_view(world, page):
    def long(seed):
        return f"<think>Hmm, {seed}.</think>" + "A **bold** step.\n\n" * 120 + "\\boxed{1}"

    rules = json.dumps({"instruction_id_list": ["punctuation:no_comma"] * 7 + ["keywords:existence"],
                        "kwargs": [{}] * 7 + [{"keywords": ["roses"]}]})  # fmt: skip
    more = {
        "long": ("In the diagram below, find x.", "2", long),
        "poem": ("A poem.", rules, "roses, {}".format),
    }
    image = {"image": ONE_PIXEL}
    world.use(table := problems() | more)
    world.write(
        [row | {"area": row["id"][:4]} | (image if row["id"] == "long" else {}) for row in rows_of(table)]
    )
    world.build(domain_column="area")
    with served(world) as address:
        for width in 1300, 390:
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(f"{address}?id=long")
            assert "figure" not in page.inner_text("#suspicion")
            assert page.eval_on_selector("img.figure", "image => image.naturalWidth") == 1
            page.keyboard.press("r")
            page.wait_for_selector(".rollout:focus strong")
            assert "Hmm" not in page.inner_text(".rollout")
            page.keyboard.press("t")
            assert "Hmm" in page.inner_text(".rollout")
            page.keyboard.press("a")
            page.wait_for_selector(".group:has-text('Attempt 2 of 4') .rollout:focus")
            page.keyboard.press("End")
            page.wait_for_function(
                "() => document.querySelector('.rollout').getBoundingClientRect().bottom < 800"
            )
            assert 0 <= page.locator("#problem").bounding_box()["y"] < 200
            assert page.evaluate("document.documentElement.scrollWidth") == width
        with page.expect_navigation():
            page.select_option("#domain", label="poem (1)")
        assert (page.inner_text("#progress"), page.inner_text("#statement .tag")) == (
            "0 of 1 reviewed",
            "poem",
        )
        assert "reward 0.125" in page.inner_text(".group .outcome")
        assert "1 of 8 rules met" in page.inner_text(".group .reason")


def test_top_ups_resume_when_the_server_is_back(built, page, monkeypatch):
    monkeypatch.setattr("passband.reviewing.page.background_top_ups._SECONDS_BETWEEN_TRIES", 0)
    monkeypatch.setattr("passband.measurement.reconnection._OUTAGE_SECONDS", 0.2)
    with served(built, top_up=True) as address:
        page.goto(f"{address}?id=hard")
        page.wait_for_selector("#evidence[data-rollouts='16']")
        built.server.stop()
        page.goto(f"{address}?id=wrong")
        page.wait_for_selector(f"#shortfall:has-text('{built.server.url}')")
        built.server.start()
        page.wait_for_selector("#evidence[data-rollouts='16']")


def test_only_the_pages_own_requests_are_answered(built):
    with Desk(built.out) as desk, PageState(desk, top_up=False) as state, serving(state) as address:
        url = urlsplit(address)
        form = {"id": "hard", "verdict": "hard", "shown": state.shown(desk.queue.items["hard"])}

        def send(path, form=None, **headers):
            with closing(http.client.HTTPConnection(url.hostname, url.port)) as connection:
                headers["Content-Type"] = "application/x-www-form-urlencoded"
                connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
                return connection.getresponse()

        assert url.hostname == "127.0.0.1"
        assert "default-src 'none'" in send(url.path).headers["Content-Security-Policy"]
        refused = [
            send("/"),
            send("/guess/verdict", form),
            send(url.path, Host="elsewhere.invalid"),
            send(url.path + "verdict", form, Origin="http://elsewhere.invalid"),
            send(url.path + "verdict", form, Origin="null"),
            send(url.path + "verdict", form, **{"Sec-Fetch-Site": "same-site"}),
        ]
        assert {response.status for response in refused} == {403}
        assert send(url.path + "verdict", form | {"shown": "an older gold"}).status == 422
        assert send(url.path + "verdict", form | {"verdict": "fishy"}).status == 400
        assert send(url.path + "rollouts?id=hard&sample=x").status == 404
        assert not Reviews(built.out).standing()
        assert send(url.path + "verdict", form, Origin=f"http://{url.netloc}").status == 303
        assert len(Reviews(built.out).standing()) == 1
