import json

import pytest

from passband.records.reviews import Opinion, Reviews
from passband.triage.figures import missing_figure
from passband.triage.suspicion import doubt_of
from testbed.server import StandIn
from tests.reviewing.world import boxed, filler, lost, problems


def test_each_kind_of_trouble_is_named_and_the_wrong_gold_leads(built, listed):
    queue = listed()
    assert {id: row["suspect"] for id, row in queue.items() if not id.startswith("kept")} == {
        "wrong": "wrong_gold",
        "rounded": "verifier_failure",
        "figure": "missing_figure",
        "cut": "truncation",
        "mute": "format",
        "hard": "none",
    }
    assert list(queue)[:3] == ["wrong", "rounded", "figure"]


def test_spellings_of_one_answer_are_counted_together(built, listed):
    row = listed()["wrong"]
    assert [group["count"] for group in row["answers"]] == [16]
    assert row["suggested_gold"] in (r"\frac{9}{10}", "0.9")


def test_triage_changes_no_output(built, listed):
    before = built.rows()
    listed()
    assert built.rows() == before


def test_rarely_solved_and_kept_prompts_are_suspected_too(world, listed):
    def sometimes(one_in):
        return lambda seed: boxed("5" if seed % one_in == 0 else "6")(seed)

    more = {
        "rare": ("How many faces has a cube?", "5", sometimes(16)),
        "often": ("How many edges has a tetrahedron?", "5", sometimes(4)),
        "easy": filler(50, 1),
    }
    world.use(problems() | more).build(rollouts=16)
    queue = listed()
    assert [(queue[id]["bucket"], queue[id]["suspect"]) for id in ("rare", "often")] == [
        ("reserve", "wrong_gold"),
        ("prompts", "wrong_gold"),
    ]
    assert queue["rare"]["doubt"] > queue["often"]["doubt"]
    assert not {"easy", "kept1", "kept2"} & queue.keys()


def test_a_right_answer_in_the_wrong_format_is_no_wrong_gold(world, listed):
    unboxed = {"plain": ("What is half of eighteen?", "9", lambda seed: "The answer is 9.")}
    world.use(problems() | unboxed).build(answer_format="boxed")
    assert listed()["plain"]["suspect"] == "format"


def test_an_exact_verifier_that_rejects_an_equal_answer_is_suspected(world, listed):
    world.use(problems() | {"half": ("Halve one.", "1/2", boxed("0.5"))}).build(verifier="exact")
    assert listed()["half"]["suspect"] == "verifier_failure"


def test_a_unanimous_verifier_failure_comes_before_weaker_suspects(world, listed):
    def some(first, count, other):
        return lambda seed: boxed(first if seed % 16 < count else other)(seed)

    more = {
        "all": ("Halve one.", "1/2", boxed("0.5")),
        "few": ("Halve three.", "3/2", some("1.5", 6, "3/2")),
        "split": ("Halve eight.", "4", some("2", 10, "16")),
    }
    world.use(problems() | more).build(verifier="exact", rollouts=16)
    assert [id for id in listed() if id in more] == ["all", "split", "few"]


def test_a_second_verifier_looks_at_rejected_rollouts(built, listed):
    (built.home / "kind.py").write_text("def check(response, gold):\n    return gold == '267'\n")
    row = listed("--second-verifier", f"{built.home / 'kind.py'}:check")["hard"]
    assert row["suspect"] == "verifier_failure"
    assert "kind.py:check accepts" in row["why"]


def test_copies_with_different_golds_are_queued(world, listed):
    twin = {"id": "twin", "question": problems()["kept1"][0], "answer": "48"}
    world.use(problems(), [twin]).build()
    queue = listed()
    assert [(queue[id]["suspect"], queue[id]["suggested_gold"]) for id in ("kept1", "twin")] == [
        ("conflicting_gold", "48"),
        ("conflicting_gold", "47"),
    ]


def test_an_unusable_gold_is_queued_to_be_mended_and_a_missing_one_is_not(world, listed):
    world.use(
        problems() | {"dots": ("Double six.", "...", boxed("12")), "blank": ("Treble ten.", "", None)}
    ).build()
    queue = listed()
    assert queue["dots"]["suspect"] == "unverifiable"
    assert "blank" not in queue
    world.say("dots", "wrong_gold", "12")
    world.build()
    assert world.rows()["dots"]["bucket"] == "always_solved"


def test_ids_from_a_file_join_the_queue_and_stay(world, listed, review):
    world.use(problems() | {"easy": filler(50, 1)}).build()
    ids = world.home / "stuck.jsonl"
    ids.write_text('{"id": "easy", "score": 0}\n{"id": "stranger", "score": 0}\n')
    assert listed("--add", ids)["easy"]["suspect"] == "flagged"
    assert "stuck.jsonl" in listed()["easy"]["why"]
    ids.write_text('{"id": "stranger"}\n')
    with pytest.raises(SystemExit, match="name no prompt of this build"):
        review("--list", "--add", ids)


def test_a_reviewed_prompt_leaves_the_list(built, listed):
    built.say("hard", "hard", note="checked")
    assert "hard" not in listed()
    assert listed("--reviewed")["hard"]["review"]["note"] == "checked"


def test_a_stronger_model_moves_the_ranking_and_is_marked_and_paid_once(built, listed):
    def wise(prompt, seed):
        return boxed(r"\frac{8}{9}" if "sum" in prompt else "268" if "groups" in prompt else seed)(seed)

    before = listed()
    with StandIn(wise, model="wise") as adviser:
        asking = "--ask-model", "wise", "--ask-endpoint", adviser.url
        after = listed(*asking)
        paid = adviser.completions
        assert listed(*asking) == after == listed()
        assert adviser.completions == paid
        assert not any("267" in json.dumps(request.body["messages"]) for request in adviser.log)
    assert after["wrong"]["doubt"] < before["wrong"]["doubt"]
    assert (after["hard"]["suspect"], after["hard"]["suggested_gold"]) == ("wrong_gold", "268")
    assert after["hard"]["opinion"] == {"model": "wise", "answers": ["268"] * 3, "label": "model-labelled"}
    assert Reviews(built.out).of(Opinion)
    built.build()
    assert built.rows()["hard"]["gold"] == "267"


def test_a_stronger_models_replies_are_kept_in_the_ledger(built, listed):
    with StandIn(lambda prompt, seed: f"{seed}: \\boxed{{268}}", model="wise") as adviser:
        asking = "--ask-model", "wise", "--ask-endpoint", adviser.url
        first, paid = listed(*asking), adviser.completions
        with StandIn(lambda prompt, seed: f"{seed}: \\boxed{{1}}", model="other") as other:
            assert listed("--ask-model", "other", "--ask-endpoint", other.url) != first
        assert (listed(*asking), adviser.completions) == (first, paid)


def test_agreement_counts_for_more_with_more_rollouts_and_less_dissent():
    assert doubt_of(0, [16], 16) > doubt_of(0, [3], 3) > doubt_of(0, [1, 1, 1], 3)
    assert doubt_of(0, [11, 1, 1, 1, 1, 1], 16) > doubt_of(0, [11, 5], 16) > doubt_of(5, [11], 16)
    assert doubt_of(0, [16], 16) > doubt_of(0, [16], 16, choice=True)
    assert doubt_of(0, [16], 16, 0.5) > doubt_of(0, [16], 16, 50) > doubt_of(0, [15], 16, 0.01)


@pytest.mark.parametrize("rollouts", [16, None])
def test_under_a_weak_policy_wrong_golds_still_lead_sound_prompts_with_common_mistakes(
    world, listed, rollouts
):
    sound = {f"sound{n}": (*filler(n, 0)[:2], boxed(1, 2, 3, 4)) for n in range(100, 140)}
    planted = {f"planted{n}": (*filler(n, 0)[:2], boxed(5)) for n in range(200, 203)}
    world.use(problems() | sound | planted).build(rollouts=rollouts)
    assert set(list(listed())[:4]) == {"wrong", *planted}


def test_an_answer_that_stands_out_is_suspected_without_a_majority(world, listed):
    def sometimes(seed):
        return boxed("6")(seed) if seed % 16 < 6 else lost(seed)

    world.use(problems() | {"cube": ("How many faces has a cube?", "5", sometimes)}).build(rollouts=16)
    assert listed()["cube"]["suggested_gold"] == "6"


@pytest.mark.parametrize(
    ("question", "missing"),
    [
        ("In the figure, AB = 3. Find CD.", True),
        ("The bar graph below shows sales. Which month was best?", True),
        ("Find the area of the shaded region.", True),
        ("What is x? ![](cdn/a.png)", True),
        ("如图，求角A的度数。", True),
        ("In the figure, find x. [asy]draw((0,0)--(1,1));[/asy]", False),
        ("The table below gives ages. \\begin{tabular}{cc}1&2\\end{tabular} Find the mean.", False),
        ("Figure out how many apples are left.", False),
        ("The graph of y = x^2 lies above the x-axis. Find its vertex.", False),
        ("Find the image of (1, 2) under the reflection.", False),
    ],
)
def test_a_figure_is_missing_only_if_it_is_pointed_to_and_absent(question, missing):
    assert bool(missing_figure(question)) == missing
