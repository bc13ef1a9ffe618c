import json
import random
from itertools import count

import pytest

import passband
from passband.cli import main
from passband.types import Rollout, as_text
from testbed.batch_jobs import expired, failed, refused_by_vllm, requests_in
from testbed.server import uniform
from tests.building.lab import problems
from tests.measurement.offline.cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("clean"))
    cluster.built = cluster.finish()
    return cluster


def served(cluster):
    bodies = (line["response"] and line["response"]["body"] for job in cluster.jobs for line in job)
    return sum(len(body.get("choices", ())) for body in bodies if body)


def about(request, number):
    return f"holds {number} plums" in as_text(request["body"]["messages"])


def test_a_lower_token_limit_needs_no_new_job(tmp_path):
    cluster = Cluster(tmp_path, size=12)
    cluster.finish(rollouts=4, max_tokens=200)
    assert cluster.build(rollouts=4, max_tokens=100).provenance.reuse.whole == 48
    assert passband.audit(cluster.out)


def test_a_set_takes_four_jobs_and_uses_all_that_they_drew(clean):
    assert 1 < len(clean.jobs) <= 4
    assert served(clean) == clean.built.counts.rollouts < 16 * 120 / 1.3
    assert {clean.rates[row["prompt"]][1] for row in clean.built.prompts} >= {0.4, 0.5, 0.6}
    assert not (clean.out / "requests").exists()
    assert passband.audit(clean.out)
    assert passband.build(config=clean.out).prompts == clean.built.prompts


def test_the_command_exits_with_3_until_the_set_is_written(cluster, capsys):
    settings = {"rollouts": 4, "shards": 3, "endpoint": "http://127.0.0.1:1/v1"}
    with pytest.raises(SystemExit) as ended:
        main(cluster.arguments(**settings))
    assert ended.value.code == 3 and "480 rollouts" in capsys.readouterr().out
    assert [len(file.read_text().splitlines()) for file in (cluster.out / "requests").iterdir()] == [40] * 3
    assert not cluster.bucket("prompts")
    cluster.run(list(map(cluster.answer, requests_in(cluster.out))))
    main(cluster.arguments(**settings))
    assert cluster.bucket("prompts")


def test_each_request_has_every_sampling_setting_and_seeds_of_its_own(cluster):
    requests = cluster.wanted(temperature=0.7, top_k=20, max_tokens=99)
    sampling = {
        "temperature": 0.7,
        "top_p": 1,
        "top_k": 20,
        "min_p": 0,
        "repetition_penalty": 1,
        "max_tokens": 99,
    }
    for request in requests:
        assert (request["method"], request["url"]) == ("POST", "/v1/chat/completions")
        assert sampling.items() <= request["body"].items() and len(request["custom_id"]) <= 64
    seeds = [request["body"]["seed"] + i for request in requests for i in range(request["body"]["n"])]
    assert len(set(seeds)) == len(seeds)
    assert cluster.wanted(temperature=0.7, top_k=20, max_tokens=99) == requests


def test_openai_is_sent_only_fields_that_it_knows(cluster):
    known = {
        "model",
        "messages",
        "temperature",
        "top_p",
        "presence_penalty",
        "frequency_penalty",
        "seed",
        "n",
    }
    body = cluster.wanted(model="gpt-4.1-mini", max_tokens=99)[0]["body"]
    assert set(body) == known | {"max_completion_tokens"}
    assert cluster.wanted(model="gpt-4.1-mini", top_k=20)[0]["body"]["top_k"] == 20


def test_a_field_that_the_job_refuses_is_left_out_if_it_changes_nothing(cluster):
    complaint = "Unrecognized request arguments supplied: min_p, repetition_penalty, top_k"

    def strict(requests):
        return [failed(r, 400, complaint) if "top_k" in r["body"] else cluster.answer(r) for r in requests]

    assert cluster.finish(job=strict, rollouts=4).counts.measured == 120
    assert len(cluster.jobs) == 2


def test_tools_and_images_are_in_the_requests(cluster):
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    dot = "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
    image = {"type": "image_url", "image_url": {"url": dot}}
    messages = [{"role": "user", "content": [image, {"type": "text", "text": "How many dots are there?"}]}]
    (request,) = cluster.wanted([{"prompt": messages, "tools": tools, "answer": "1"}])
    assert (request["body"]["messages"], request["body"]["tools"]) == (messages, tools)


def test_only_what_is_missing_is_asked_for_again(cluster):
    first = cluster.wanted(shards=4)
    (cluster.out / "requests/notes.txt").write_text("mine")
    cluster.run([*map(cluster.answer, first[:50]), *map(failed, first[50:60]), *map(expired, first[60:70])])
    with pytest.raises(passband.AwaitingResults, match="20 of them failed before") as waiting:
        cluster.build()
    assert sorted(map(json.dumps, requests_in(cluster.out))) == sorted(map(json.dumps, first[50:]))
    assert (waiting.value.requests, waiting.value.files) == (70, [cluster.out / "requests/shard-0.jsonl"])
    assert (cluster.out / "requests/notes.txt").exists()


@pytest.mark.parametrize(("lost", "failing"), [(0.5, 0), (0.05, 0.15)])
def test_the_set_does_not_depend_on_how_results_come_back(cluster, clean, lost, failing):
    rng = random.Random(0)

    def job(requests):
        some = rng.sample(requests, len(requests) - int(lost * len(requests) * (len(requests) > 20)))
        chance = failing * (len(cluster.jobs) < 4)
        return [failed(request) if rng.random() < chance else cluster.answer(request) for request in some]

    cluster.finish(job=job)
    assert cluster.files() == clean.files()


def test_a_few_missing_results_are_asked_for_with_the_next_round(cluster, clean):
    cluster.finish(job=lambda requests: list(map(cluster.answer, requests[0 if cluster.jobs else 1 :])))
    assert cluster.files() == clean.files()
    assert len(cluster.jobs[1]) > 20 and len(cluster.jobs) <= 5


def test_only_the_newest_results_need_be_named(cluster, clean):
    newest = None
    for _ in clean.jobs:
        newest = cluster.run(list(map(cluster.answer, cluster.wanted(rollouts_from=newest))))
    cluster.build(rollouts_from=newest)
    assert cluster.files() == clean.files()


def test_prompts_that_always_fail_or_are_too_long_are_set_aside(cluster):
    too_long = "This model's maximum context length is 4096 tokens."

    def result(request):
        if about(request, 3):
            return refused_by_vllm(request, too_long)
        return failed(request) if about(request, 5) else cluster.answer(request)

    cluster.finish(job=lambda requests: list(map(result, requests)))
    assert [row["reason"] for row in cluster.bucket("removed")] == ["too_long", "policy_error"]
    assert len(cluster.jobs) == 4 and passband.audit(cluster.out)


def test_jobs_that_fail_as_a_whole_or_expire_cost_no_prompt(tmp_path):
    cluster, numbers = Cluster(tmp_path, 12), count()

    def job(requests):
        if (number := next(numbers)) < 5:
            return list(map(failed, requests))
        return [expired(r) if number < 10 and about(r, 3) else cluster.answer(r) for r in requests]

    assert cluster.finish(job=job, rollouts=4).counts.measured == 12


def test_reading_one_failure_again_does_not_count_against_the_prompt(tmp_path):
    cluster = Cluster(tmp_path, 12)
    first, *rest = cluster.wanted(rollouts=4)
    cluster.run([failed(first), *map(cluster.answer, rest)])
    assert [cluster.wanted(rollouts=4) for _ in range(5)] == [[first]] * 5


@pytest.mark.parametrize("change", [{"temperature": 0.5}, {"checkpoint": "step-200"}, {"seed": 1}], ids=str)
def test_results_of_another_build_are_refused(cluster, change):
    cluster.run(list(map(cluster.answer, cluster.wanted())))
    with pytest.raises(passband.PassbandError, match="another build"):
        cluster.build(**change)


def test_with_enough_imported_the_set_is_written_at_once(cluster):
    rows = [
        {"prompt": prompt, "response": cluster.respond(prompt, seed)}
        for prompt in cluster.rates
        for seed in range(16)
    ]
    cluster.run(rows)
    assert cluster.build().counts.rollouts == len(rows)
    assert len(cluster.build(keep=20).prompts) == 20


def test_keep_and_a_budget_hold(cluster, tmp_path):
    assert len(cluster.finish(keep=20).prompts) == 20 and len(cluster.jobs) <= 5
    (tmp_path / "other").mkdir()
    other = Cluster(tmp_path / "other")
    assert other.finish(budget=400).prompts and served(other) <= 400


def test_a_mix_holds(cluster):
    second = cluster.add_pool("second", problems(120, start=200))
    built = cluster.finish(cluster.pool, second, keep=30, mix={"pool": "2/3", "second": "1/3"})
    assert sorted(row["domain"] for row in built.prompts) == ["pool"] * 20 + ["second"] * 10
    assert len(cluster.jobs) <= 6


def test_graded_rewards_are_measured(cluster):
    cluster.respond = lambda prompt, seed: Rollout(
        str(uniform(prompt) * (0.8 + 0.2 * uniform(prompt, seed))), 5
    )
    built = cluster.finish(verifier=lambda response, gold: float(response))
    assert len(cluster.jobs) <= 4 and len(built.prompts) > 50
    assert all(0.1 < row["mean_reward"] < 0.9 for row in built.prompts)


class Shop:
    version = "1"

    async def run(self, task, chat):
        return 1


@pytest.mark.parametrize(
    ("change", "message"),
    [({"environment": Shop()}, "environment.*Shop"), ({"checkpoint": None}, "--checkpoint")],
)
def test_what_cannot_be_done_offline_is_refused_before_any_request(cluster, change, message):
    with pytest.raises(passband.PassbandError, match=message):
        cluster.build(**change)
    assert not requests_in(cluster.out)


def test_a_job_that_was_killed_in_mid_line_gives_what_it_finished(cluster):
    first = cluster.wanted(rollouts=4, rollouts_from=cluster.results)
    lines = [*map(cluster.answer, first[:30]), failed(first[30]) | {"error": "Engine died"}]
    file = cluster.run([*lines, cluster.answer(first[31])])
    file.write_bytes(file.read_bytes()[:-40])
    cluster.run([])
    assert cluster.wanted(rollouts=4) == first[30:]


def test_results_that_name_another_model_are_refused(cluster):
    requests = cluster.wanted()
    cluster.run([cluster.answer(r | {"body": r["body"] | {"model": "org/large"}}) for r in requests])
    with pytest.raises(passband.PassbandError, match=r"org/large.*--prior-column"):
        cluster.build()


def test_rollouts_named_beside_results_do_not_take_their_samples(tmp_path):
    cluster = Cluster(tmp_path, 12)
    requests = cluster.wanted(rollouts=4)
    asked = [row["question"] for row in problems(12)]
    cluster.run(
        [{"prompt": text, "response": cluster.respond(text, seed)} for text in asked for seed in (1, 2)]
    )
    cluster.run(list(map(cluster.answer, requests)))
    assert cluster.build(rollouts=4).counts.rollouts == 12 * (4 + 2)


def test_a_job_that_ignores_n_costs_one_more_round(tmp_path):
    cluster = Cluster(tmp_path, 12)

    def job(requests):
        return [cluster.answer(r | {"body": r["body"] | {"n": 1}}) for r in requests]

    assert cluster.finish(job=job, rollouts=8).counts.rollouts == 12 * 8
    assert list(map(len, cluster.jobs)) == [12, 12 * 7]
