"""Going from batch jobs to a server, and back."""

import pytest

import passband
from tests.building.lab import Lab
from tests.measurement.offline.cluster import Cluster


def test_rollouts_from_a_server_serve_an_offline_build(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=4)
    with pytest.raises(passband.AwaitingResults) as waiting:
        lab.build(rollouts=6, offline=True)
    assert waiting.value.rollouts == 2 * 40


@pytest.mark.parametrize("flavour", ["vllm", "llama"])
def test_a_server_goes_on_from_the_jobs_and_they_from_it(tmp_path, flavour):
    cluster = Cluster(tmp_path, 12)
    cluster.server.flavour, cluster.server.model = flavour, "org/tiny"
    cluster.run(list(map(cluster.answer, cluster.wanted(rollouts=4)[:9])))
    with cluster.server:
        live = {"offline": None, "endpoint": cluster.server.url}
        assert cluster.build(rollouts=4, **live).provenance.cost.rollouts == 3 * 4
        assert passband.audit(cluster.out)
        assert sum(request["body"]["n"] for request in cluster.wanted(rollouts=6)) == 12 * 2
        assert cluster.build(rollouts=4, max_tokens=500, **live).provenance.reuse.whole == 12 * 4


def test_only_the_first_server_is_taken_for_the_policy_of_the_jobs(tmp_path):
    cluster = Cluster(tmp_path, 12)
    cluster.server.model = "org/tiny"
    cluster.finish(rollouts=2)
    with cluster.server:
        live = {"offline": None, "endpoint": cluster.server.url, "rollouts_from": None, "rollouts": 3}
        assert cluster.build(**live).provenance.cost.rollouts == 12
        cluster.server.flavour = "llama"  # It shows a chat template.
        assert cluster.build(**live).provenance.cost.rollouts == 12 * 3


def test_a_finished_set_costs_nothing_more_with_a_server(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.server.model = "org/tiny"
    cluster.finish()
    with cluster.server:
        cluster.build(offline=None, endpoint=cluster.server.url)
    assert not cluster.asked() and passband.audit(cluster.out)
