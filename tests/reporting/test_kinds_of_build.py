"""What the report says of episodes, graded rewards, images, domains and imported counts."""

import pytest

from passband.reporting import report
from testbed import shop
from testbed.made_up import build, policy, problems, write
from testbed.server import StandIn
from tests.pools.test_tools_and_images import data_url
from tests.reporting.reading import Reader

ROWS = problems(24)


@pytest.fixture(scope="module")
def server():
    with StandIn(policy(ROWS)) as running:
        yield running


def page_of(built):
    return Reader(report(built.path))


def test_episodes_name_their_environment_and_its_limit_of_turns(tmp_path):
    with StandIn(shop.respond) as server:
        built = build(
            server, tmp_path, shop.tasks([0.5] * 4), environment=shop.Shop(), max_turns=1, rollouts=2
        )
    page = page_of(built)
    assert "Shop" in page.row("Environment")[1]
    assert "100.0% were unsolved and stopped at the limit of 1 turn." in page.text
    assert "Raise --max-turns" in page.text and "--instruction" not in page.text


def test_graded_rewards_are_called_mean_rewards(server, tmp_path):
    def credit(response, gold):
        return 1 if f"{{{gold}}}" in response else 0.3

    page = page_of(build(server, tmp_path, ROWS, verifier=credit, rollouts=4))
    assert "Mean rewards of the 24 measured prompts" in page.text


def test_rows_with_images_are_counted_and_said_to_be_unchecked(server, tmp_path):
    rows = [row | ({"image": data_url(n)} if n < 5 else {}) for n, row in enumerate(ROWS[1:])]
    built = build(server, tmp_path, rows, eval=ROWS[:1], leak_threshold=1, rollouts=4)
    kept = sum("images/" in str(row["prompt"]) for row in built.prompts)
    text = page_of(built).text
    assert f"Rows with images: 5 reached measuring, and {kept} of them were kept." in text
    assert "the images of 5 rows were not" in text


def test_domains_get_a_figure_without_a_mix(server, tmp_path):
    rows = [row | {"field": "odd" if n % 3 else "even"} for n, row in enumerate(ROWS)]
    built = build(server, tmp_path, rows, domain_column="field", rollouts=4)
    assert page_of(built).row("even")[2::2] == [
        "8",
        str(sum(row["domain"] == "even" for row in built.prompts)),
    ]


def test_a_few_rows_without_a_subject_are_not_labelled_as_the_total(server, tmp_path):
    rows = [row | {"subject": ""} if n < 3 else row for n, row in enumerate(ROWS)]
    assert page_of(build(server, tmp_path, rows, rollouts=4)).row("no subject")[2] == "3"


def test_a_pools_own_token_limit_is_not_called_the_builds(server, tmp_path):
    pool = write(tmp_path / "pool.jsonl", ROWS)
    built = build(server, tmp_path / "set", f"{pool}::max_tokens=64", max_tokens=999, rollouts=2)
    assert "cut off at their pool's token limit" in page_of(built).text


def test_imported_counts_are_named_and_claim_no_length(server, tmp_path):
    rows = [row | {"id": f"p{n}"} for n, row in enumerate(ROWS)]
    counts = write(
        tmp_path / "counts.jsonl", [{"id": row["id"], "successes": 2, "rollouts": 4} for row in rows]
    )
    page = page_of(build(server, tmp_path / "set", rows, rollouts_from=[counts], rollouts=4))
    assert "Imported 96 rollouts" in page.text and "The mean rollout has" not in page.text
