"""A real Ray cluster of two nodes, on loopback."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import passband
from passband import PassbandError
from passband.cluster import joined
from passband.contamination import workers
from testbed import shop
from tests.building.lab import Lab, problems
from tests.quiet_ray import quiet_ray

# On the cluster it holds its node's only core until a node is lost, so Ray has to use both, and work is lost.
GRADER = """
import os
import pathlib
import time

def grade(response, gold):
    if node := os.environ.get("NODE"):
        folder = pathlib.Path({folder!r})
        (folder / node).touch()
        while not (folder / "lost").exists():
            time.sleep(0.05)
    return "{{%s}}" % gold in response
"""

MALL = """
import os
import pathlib
import sys

sys.path.insert(0, {root!r})
from testbed.shop import Shop

class Mall(Shop):
    async def stock(self, task, chat):
        mark = pathlib.Path({folder!r}, "died" if "NODE" in os.environ else "here")
        if not mark.exists():
            mark.touch()
            if "NODE" in os.environ:
                os.kill(os.getpid(), 9)
        return await super().stock(task, chat)
"""


@pytest.fixture(scope="module")
def cluster():
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    small = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    try:
        with quiet_ray():
            cluster.add_node(include_dashboard=False, env_vars={"NODE": "head"}, **small)
        cluster.add_node(env_vars={"NODE": "second"}, **small)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_a_killed_worker_changes_no_result(cluster, tmp_path):
    mark = str(tmp_path / "killed")

    def square_or_die(chunk):
        if chunk == 7 and not Path(mark).exists():
            Path(mark).touch()
            os.kill(os.getpid(), 9)
        return chunk * chunk

    with joined(cluster.address) as session:
        assert list(session.map(square_or_die, range(20))) == [n * n for n in range(20)]
    assert Path(mark).exists()


def test_decontamination_gives_the_local_result(cluster, monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "CHUNK_ROWS", 20)
    item = "A lighthouse keeper has 14 lanterns, and 5 of them break in a storm. How many still work?"
    pool = [*problems(100), {"question": f"Solve this. {item}", "answer": "9"}, *problems(5)]
    results = []
    for address in (cluster.address, None):
        monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / str(len(results))))
        results.append(passband.decontaminate(pool, eval=[{"question": item}], ray=address))
    remote, local = results
    assert list(remote.removed) == list(local.removed)
    assert len(local.removed) == 6


def dice(folder):
    """A model that says a random digit. Its logits are exactly equal, so batch shapes cannot change a sample."""
    import tokenizers
    import transformers

    digits = tokenizers.Tokenizer(tokenizers.models.WordLevel({"1": 0, "2": 1, "3": 2}, "1"))
    digits.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=digits, eos_token="3").save_pretrained(folder)
    config = transformers.GPT2Config(
        vocab_size=3, n_embd=8, n_layer=1, n_head=1, n_positions=64, eos_token_id=2
    )
    model = transformers.GPT2LMHeadModel(config)
    model.lm_head.weight.data.zero_()
    model.save_pretrained(folder)
    return str(folder)


def test_replicas_give_the_local_set_though_one_is_killed(cluster, tmp_path, monkeypatch, caplog):
    import ray

    from passband.cluster.replicas import Replicas

    generate, calls = Replicas.generate, []

    async def generate_and_kill(self, prompt, seeds, max_tokens):
        calls.append(len(self._ready))
        if len(calls) == 20:
            ray.kill(self._ready[0].actor)
        return await generate(self, prompt, seeds, max_tokens)

    monkeypatch.setattr(Replicas, "generate", generate_and_kill)
    lab = Lab(tmp_path)
    pool = [row | {"answer": "2"} for row in problems(60)] + [{"question": "why " * 100, "answer": "1"}]
    settings = {"model": dice(tmp_path / "dice"), "endpoint": None, "checkpoint": None, "api": "completions"}
    settings |= {"rollouts": 8, "max_tokens": 8, "concurrency": 16}
    lab.build(pool, ray=cluster.address, **settings)
    assert calls[0] == 2
    assert "A replica of the policy died" in caplog.text
    lab.build(pool, out=tmp_path / "local", **settings)
    assert lab.files() == lab.files(tmp_path / "local")
    assert [row["reason"] for row in lab.bucket("removed")] == ["too_long"]


def test_episodes_run_on_the_nodes_and_give_the_local_set_though_one_dies(cluster, tmp_path):
    (tmp_path / "mall.py").write_text(MALL.format(root=str(Path(__file__).parents[2]), folder=str(tmp_path)))
    lab, settings = Lab(tmp_path), {"environment": f"{tmp_path}/mall.py:Mall", "rollouts": 6}
    lab.server.respond = shop.respond
    with lab.server:
        lab.build(shop.tasks([0, 0.5, 0.5, 1]), ray=cluster.address, episodes_in_flight=4, **settings)
        assert (tmp_path / "died").exists() and not (tmp_path / "here").exists()
        lab.build(shop.tasks([0, 0.5, 0.5, 1]), out=tmp_path / "local", **settings)
    assert lab.files() == lab.files(tmp_path / "local") and lab.bucket("prompts")


def test_a_build_that_loses_a_node_gives_the_local_set(cluster, tmp_path):
    """The last to use the cluster, since it leaves one node."""
    code, lab, built = tmp_path / "grader.py", Lab(tmp_path), threading.Event()
    code.write_text(GRADER.format(folder=str(tmp_path)))
    settings = {"verifier": f"{code}:grade", "verifier_timeout": 600, "rollouts": 8, "concurrency": 8}
    (second,) = cluster.worker_nodes

    def kill_the_second_node_at_work():
        try:
            while not built.wait(0.05):
                if (tmp_path / "head").exists() and (tmp_path / "second").exists():
                    cluster.remove_node(second, allow_graceful=False)
                    return
        finally:
            (tmp_path / "lost").touch()

    with lab.server, ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_the_second_node_at_work)
        try:
            lab.build(ray=cluster.address, **settings)
        finally:
            built.set()
        killing.result()
        assert not cluster.worker_nodes
        lab.build(out=tmp_path / "local", **settings)
    assert lab.files() == lab.files(tmp_path / "local")


def test_a_cluster_that_is_not_there_is_named_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            pytest.raises(PassbandError, match="Cannot join"),
            joined(f"127.0.0.1:{closed.getsockname()[1]}"),
        ):
            pass
