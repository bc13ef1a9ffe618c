import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband import PassbandError
from passband.contamination import copies_of, find_leaks
from passband.contamination.normalization import exact_form, normalized_form
from passband.contamination.passages import Passage
from passband.recipe import Matching
from tests.contamination.material import (
    CHINESE,
    CHINESE_CLEAN,
    CLEAN,
    ENZYME,
    FERRY,
    FERRY_REWORDED,
    Letters,
    leaks,
    prompts,
    suite,
)

BOTH = pytest.mark.parametrize("matcher", ["evidence", "plain"])
REORDERED = (
    "A passenger pays $8 and a bicycle costs $3 on Captain Ingrid's ferry. With 46 passengers and 13 bikes "
    "aboard every time, what is she paid for sailing over the fjord 7 times?"
)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Find 1,000 / 8.", "find $1000/8$"),
        (r"Find $\dfrac{1{,}000}{8}$", "FIND 1000 ÷ 8"),
        (r"$\frac12 + \frac{a+b}{2}$", "1/2 + (a+b)/2"),
        (r"$x^{2} \le \sqrt{2}$", "x² ≤ √2"),
        (r"$\left(3\times4\right)$ \text{ cm}", "(3 * 4) cm"),
        ("**Bold** 14.0 and .5", "bold 14 and 0.50"),
        (r"an angle of $30^\circ$", "an angle of 30°"),
        ("２＋２等于几？", "2 + 2 等于几?"),
    ],
)
def test_formatting_is_normalized_away(first, second):
    assert normalized_form(first) == normalized_form(second)


def test_signs_operators_brackets_and_points_are_kept():
    texts = [
        "3+4",
        "3-4",
        "3*4",
        "3/4",
        "3^4",
        "3.4",
        "34",
        "3 4",
        "-3+4",
        "3³",
        "33",
        "3!",
        "3",
        "3%",
        "3:4",
    ]
    texts += ["(3+4)*5", "3+4*5", "[0,1)", "[0,1]", "(0,1)", "1½", "11/2", "f(x)", "f'(x)", "x<1", "x<=1"]
    texts += ["[100,200]", "[100200]", "(())", "(()", "())", "()", "{}", r"\frac{a+b}{c}", "a+b/c"]
    assert len({normalized_form(text) for text in texts}) == len(texts)


@settings(deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(st.text("abcXYZ019 .,?+-=()\n"))
def test_plain_text_is_a_copy_of_itself_in_capitals_and_in_a_font(text):
    marked = r"\displaystyle " + text.upper()
    copied = bool(normalized_form(text))
    assert bool(copies_of(prompts(text), [suite(marked)])) == copied
    assert bool(copies_of(prompts(marked), [suite(text)])) == copied


@settings(deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.lists(st.sampled_from([*"{}()\\\n .:?,1a^_²。<|>", r"\frac", r"\text", "\r", "\x85"])).map("".join)
    | st.text()
)
def test_any_text_can_be_read_and_is_a_copy_of_itself(text):
    assert len(Passage(text).lines) == len(Passage(text).sentences)
    spaced = " " + text.replace(" ", "\n\t")
    found = copies_of(prompts(spaced), [suite(text)])
    assert [removal.reason for removal in found.values()] == ["exact"] * bool(exact_form(text))


@BOTH
def test_a_removal_names_its_layer_and_what_it_matched(matcher):
    pool = [f" {FERRY}\u00a0", FERRY.upper(), FERRY.replace("46", "47"), *CLEAN]
    found = leaks(pool, [ENZYME, FERRY], matcher=matcher)
    assert {at: r.reason for at, r in found.removed.items()} == {0: "exact", 1: "normalized", 2: "ngram"}
    match = found.removed[2].match
    assert 0.6 < match["score"] <= 1
    assert match | {"score": 0} == {
        "suite": "suite",
        "id": "suite-1",
        "layer": "ngram",
        "prompt": FERRY,
        "score": 0,
    }
    assert found.record.removals == {"exact": 1, "normalized": 1, "ngram": 1, "embedding": 0}


def test_the_plain_matcher_embeds_every_row_and_finds_a_rewording():
    found = leaks([REORDERED, *CLEAN], [FERRY], matcher="plain", cosine_threshold=0.8)
    assert {at: removal.reason for at, removal in found.removed.items()} == {0: "embedding"}
    assert found.record.embedded == 1 + len(CLEAN)
    assert len(found.record.encoder_revision) == 64


def test_the_plain_score_is_the_jaccard_similarity_of_character_five_grams():
    found = find_leaks(prompts("abcdefgh"), [suite("abcdefgx")], Matching(matcher="plain"), encoder=Letters())
    assert found.removed[0].match["score"] == 3 / 5


def test_an_english_encoder_does_not_judge_chinese(caplog):
    assert leaks(CHINESE_CLEAN, CHINESE, matcher="plain").removed == {}
    assert "multilingual" in caplog.text


@BOTH
def test_a_copy_is_removed_at_the_loosest_setting_and_inside_a_chat(matcher):
    loosest = (
        {"leak_threshold": 1} if matcher == "evidence" else {"ngram_threshold": 1, "cosine_threshold": 1}
    )
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2+2"}]
    pool = prompts(chat, "$2 + 2$", "???", "2-2", "", "!!!")
    found = find_leaks(
        pool, [suite("2+2", "???", "")], Matching(matcher=matcher, **loosest), encoder=Letters()
    )
    assert {at: r.reason for at, r in found.removed.items()} == {0: "exact", 1: "normalized", 2: "exact"}


@BOTH
def test_each_suite_counts_its_own_leaked_items(matcher):
    suites = [suite(FERRY, ENZYME, name="a"), suite(FERRY, name="b"), suite(CHINESE[0], name="c")]
    record = find_leaks(
        prompts(FERRY.replace("46", "47"), FERRY, CLEAN[3]), suites, Matching(matcher=matcher)
    ).record
    counts = [(each.name, each.items, each.leaked, each.removed) for each in record.suites]
    assert counts == [("a", 2, 1, 2), ("b", 1, 1, 2), ("c", 1, 0, 0)]


def test_copies_are_counted_apart_from_variants():
    pool = [
        (FERRY.upper(), "2849"),
        (f"I am lost, please help. {FERRY} Keep it brief!", ""),
        (FERRY_REWORDED, "2,849"),
        (FERRY.replace("46", "47"), "2905"),
        ENZYME.partition("\n")[0],
    ]
    [counts] = leaks([*pool, *CLEAN], [(FERRY, "2849"), ENZYME]).record.suites
    assert (counts.leaked, counts.copied, counts.removed, counts.copies, counts.same_answer) == (
        2,
        1,
        5,
        2,
        1,
    )


def test_the_nearest_kept_row_is_the_next_to_go():
    found = leaks([*CLEAN, FERRY_REWORDED, FERRY], [FERRY, ENZYME]).at(leak_threshold=1)
    nearest = found.record.nearest_kept[0]
    assert (nearest.id, nearest.item) == (f"pool-{len(CLEAN)}", "suite-0")
    assert found.at(leak_threshold=nearest.score - 0.001).removed.keys() == {len(CLEAN), len(CLEAN) + 1}


def test_mistakes_are_refused():
    with pytest.raises(PassbandError, match="suite is empty"):
        leaks(CLEAN, [])
    with pytest.raises(PassbandError, match="--matcher plain"):
        Matching.of(cosine_threshold=0.9)
    with pytest.raises(PassbandError, match="needs a new run"):
        leaks([FERRY], [FERRY]).at(matcher="plain")
