import json
import shlex
import shutil

import datasets
import pyarrow.parquet as pq
import pytest
from jinja2 import Template

import passband
from passband import PassbandError
from passband.cli import main
from passband.exporting import export
from passband.pools import read_rows
from passband.verifiers.rewards import compute_score, reward_func
from testbed.server import StandIn, by_pass_rate
from tests.pools.reading import read, write_jsonl

GOLDS = ["007", "1/2", "1e3", "3.10", "1" * 30, "12"]
TOPICS = ["apples in a crate", "trains on a bridge", "a leaking tank", "compound interest", "stars", "dice"]
ROWS = [
    {"id": f"p{n}", "question": f"Tell me the number for {topic}.", "answer": gold, "level": n}
    for n, (topic, gold) in enumerate(zip(TOPICS, GOLDS, strict=True))
]


def build(folder, **settings):
    rates = {row["question"]: (row["answer"], 1.0 if row is ROWS[-1] else 0.5) for row in ROWS}
    pool = write_jsonl(folder / "pool.jsonl", ROWS)
    with StandIn(by_pass_rate(rates)) as server:
        facts = {"model": server.model, "checkpoint": "step-40", "license": "MIT", "no_eval": True}
        options = {"rollouts": 16, "band": (0.05, 0.95), "max_tokens": 200, **facts, **settings}
        passband.build(pool, endpoint=server.url, out=folder / "run", progress=False, **options)
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("built"),
        temperature=0.7,
        top_k=20,
        answer_format="boxed",
        chat_template_kwargs={"enable_thinking": False},
    )


def kept(run):
    rows = list(read_rows(run / "prompts.jsonl"))
    assert sorted(row["gold"] for row in rows) == sorted(GOLDS[:-1])
    return [(row["id"], [{"role": "user", "content": row["prompt"]}], row["gold"]) for row in rows]


@pytest.mark.parametrize("name", ["train.jsonl", "train.parquet"])
def test_the_printed_trl_settings_run_and_reward_the_exported_golds(run, tmp_path, monkeypatch, name):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    settings = export(run, format="trl", out=tmp_path / name).settings
    names = {}
    exec(settings.replace("GRPOConfig(", "GRPOConfig(use_cpu=True,"), names)
    args, data, [reward] = names["args"], names["train_dataset"], names["reward_funcs"]
    assert [(row["id"], row["prompt"], row["gold"]) for row in data] == kept(run)
    assert (args.temperature, args.top_k, args.max_completion_length, args.shuffle_dataset) == (
        0.7,
        20,
        200,
        False,
    )
    assert args.chat_template_kwargs == {"enable_thinking": False}

    columns = data.to_dict()
    columns["prompts"] = columns.pop("prompt")
    for form, score in ((r"\boxed{{{}}}", 1), ("The answer is {}", 0)):  # the build counted only boxes
        completions = [[{"role": "assistant", "content": form.format(gold)}] for gold in columns["gold"]]
        assert reward(completions=completions, **columns) == [score] * len(data)


def test_verl_gets_parquet_with_a_unique_index(run, tmp_path):
    exported = export(run, format="verl", out=tmp_path / "train.parquet")
    rows = pq.read_table(exported.path).to_pylist()
    assert [(r["extra_info"]["id"], r["prompt"], r["reward_model"]["ground_truth"]) for r in rows] == kept(
        run
    )
    assert [row["extra_info"]["index"] for row in rows] == list(range(exported.rows))
    assert {row["extra_info"]["verifier"] for row in rows} == {"math"}
    assert json.loads(rows[0]["extra_info"]["verifying"]) == {"answer_format": "boxed"}
    assert {
        "data.shuffle=False",
        "data.max_response_length=200",
        "actor_rollout_ref.rollout.top_k=20",
        "+data.apply_chat_template_kwargs.enable_thinking=false",
    } <= set(shlex.split(exported.settings, comments=True))


def test_the_command_says_what_openrlhf_cannot_match(run, tmp_path, passband_command):
    done = passband_command("export", run, "--format", "openrlhf", "--out", tmp_path / "train.jsonl")
    assert "--rollout.temperature 0.7" in done.stdout
    assert "no option for top_k=20" in done.stdout
    assert [(row["id"], row["prompt"], row["label"]) for row in read_rows(tmp_path / "train.jsonl")] == kept(
        run
    )


@pytest.mark.parametrize("trainer", ["trl", "verl", "openrlhf"])
def test_an_export_reads_back_as_the_same_prompts(run, tmp_path, trainer):
    path = export(run, format=trainer, out=tmp_path / "train.parquet").path
    assert [(prompt.id, prompt.prompt, prompt.gold) for prompt in read(path)] == kept(run)


def test_another_bucket_can_be_exported(run, tmp_path):
    path = export(run, format="trl", out=tmp_path / "archive.jsonl", bucket="always_solved").path
    assert [row["id"] for row in read_rows(path)] == ["p5"]


def test_a_users_verifier_gets_the_sources_columns_in_training(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def check(response, gold, level):\n    return level >= 0 and '{' + gold + '}' in response\n"
    )
    name = f"{tmp_path / 'mine.py'}:check"
    exported = export(build(tmp_path, verifier=name), format="verl", out=tmp_path / "train.parquet")
    assert f'row_verifiers=["{name}"]' in exported.settings
    row = pq.read_table(exported.path).to_pylist()[0]
    gold, info = row["reward_model"]["ground_truth"], row["extra_info"]
    for level, score in ((info["level"], 1), (-1, 0)):
        assert (
            compute_score("pool", f"{{{gold}}}", gold, {**info, "level": level}, row_verifiers=[name])
            == score
        )


def test_openrlhfs_label_carries_the_builds_definition_of_solved(run, tmp_path):
    row = next(read_rows(export(run, format="openrlhf", out=tmp_path / "train.jsonl").path))
    queries = [f"Q: \\boxed{{{row['label']}}}", f"Q: The answer is {row['label']}"]
    assert reward_func(queries, ["Q: "] * 2, [row["reward_label"]] * 2)["rewards"].tolist() == [1, 0]


def test_a_base_models_prompts_stay_plain_text(tmp_path):
    run = build(tmp_path, api="completions")
    path = export(run, format="trl", out=tmp_path / "train.jsonl").path
    assert {row["prompt"] for row in read_rows(path)} == {row["question"] for row in ROWS[:-1]}
    assert "custom_chat_template" in export(run, format="verl", out=tmp_path / "train.parquet").settings
    assert "apply_chat_template" not in export(run, format="openrlhf", out=path).settings


@pytest.mark.parametrize(("flavour", "bos"), [("vllm", "<s>"), ("llama", "<s>"), ("sglang", "")])
def test_plain_text_is_trained_on_with_the_bos_token_that_it_was_measured_with(lab, tmp_path, flavour, bos):
    lab.server.flavour, lab.server.bos = flavour, bos
    lab.build(api="completions", rollouts=4)
    verl = export(lab.out, format="verl", out=tmp_path / "train.parquet").settings
    (option,) = (shlex.split(line)[0] for line in verl.splitlines() if "custom_chat_template" in line)
    template = Template(option.partition("=")[2].strip('"'))
    assert template.render(messages=[{"content": "Q"}], bos_token="<s>") == f"{bos}Q"
    openrlhf = export(lab.out, format="openrlhf", out=tmp_path / "train.jsonl").settings
    assert ("--data.input_template '<s>{}'" in openrlhf) == bool(bos)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "prompts.jsonl"}, "belongs to a build"),
        ({"out": "provenance.json"}, "belongs to a build"),
        ({"out": "../pool.jsonl"}, "would change the source"),
        ({"out": "train.jsonl", "format": "verl"}, r"\.parquet"),
        ({"out": "train.jsonl", "bucket": "removed"}, "eval items"),
        ({"out": "train.jsonl", "bucket": "never_solved"}, "no rows"),
    ],
)
def test_a_refused_export_changes_nothing(run, options, message):
    def files():
        return {path: path.read_bytes() for path in run.parent.rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(PassbandError, match=message):
        export(run, **{"format": "trl", **options, "out": run / options["out"]})
    assert files() == before


def test_an_edited_set_is_refused(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / "prompts.jsonl").write_text((run / "prompts.jsonl").read_text().replace("007", "8"))
    with pytest.raises(PassbandError, match="no longer matches"):
        export(copy, format="trl", out=tmp_path / "train.jsonl")


def test_export_does_not_overwrite_the_reviews(run):
    with pytest.raises(PassbandError, match="belongs to a build"):
        export(run, format="trl", out=run / "reviews.jsonl")


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("", "At 64 prompts a step, this one runs dry after step 1. For a longer run:"),
        ("--steps 5 --batch-size 2", "so it lasts for the planned 5 steps."),
        ("--steps 50 --batch-size 2", "runs dry after step 5 of 50. Instead:"),
    ],
)
def test_export_says_when_the_set_runs_dry_apart_from_the_settings(run, tmp_path, capsys, flags, told):
    out = tmp_path / "train.jsonl"
    main(["export", str(run), "--format", "trl", "--out", str(out), *flags.split()])
    printed = capsys.readouterr()
    assert told in printed.err
    assert printed.out == export(run, format="trl", out=out).settings + "\n"


def test_only_the_set_gets_that_advice_and_only_for_a_possible_run(run, tmp_path):
    assert export(run, format="trl", out=tmp_path / "all.jsonl", bucket="curriculum").advice is None
    with pytest.raises(PassbandError, match="batch_size"):
        export(run, format="trl", out=tmp_path / "train.jsonl", batch_size=0)
    with pytest.raises(PassbandError, match="another --bucket"):
        export(run, format="trl", out=tmp_path / "train.jsonl", bucket="curriculum", steps=9)
    assert not (tmp_path / "train.jsonl").exists()
