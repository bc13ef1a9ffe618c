import http.client
import subprocess
import sys
import threading
import urllib.request
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import pytest

import passband
from passband.records.reviews import Reviews
from passband.reviewing import Desk
from passband.reviewing.page import PageState, serving
from tests.reviewing.world import boxed, problems

MARKUP = "<img src=x onerror='document.title=1'><script>document.title=1</script>"


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error, a blocked resource or a request to another host."""
    with closing(browser.new_page()) as tab:
        faults = []
        tab.set_default_timeout(180_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        tab.on(
            "request",
            lambda request: urlsplit(request.url).hostname != "127.0.0.1" and faults.append(request.url),
        )
        yield tab
        assert not faults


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
    with Desk(world.out) as desk, PageState(desk, top_up=False) as state, serving(state) as address:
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


def test_a_program_is_shown_as_code_and_its_tests_can_be_corrected(world):
    def code(seed):
        return f"```python\ndef double(n):\n    return n + n  # try {seed}\n```"

    tasks = {"double": ("Write double(n), for $n$ and $2n$.", "assert double(2) == 5", code)}
    world.use(problems() | tasks).build()
    with Desk(world.out) as desk, PageState(desk, top_up=False) as state, serving(state) as address:
        assert "for $n$ and $2n$" in fetch(f"{address}?id=double")
        assert [(group.answer, len(group)) for group in desk.queue.items["double"].groups] == [(None, 4)]
    with pytest.raises(passband.PassbandError, match="cannot use"):
        world.say("double", "wrong_gold", "4")
    world.say("double", "wrong_gold", "assert double(2) == 4")
    world.build()
    assert world.rows()["double"]["bucket"] == "always_solved"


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
