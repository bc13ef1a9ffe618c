import pytest

from tests.quiet_ray import quiet_ray


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A local Ray with verl's queue and workers. Starting them is slow, so all tests share them."""
    import ray
    import transfer_queue as tq

    from tests.verl.rig import Rig

    with quiet_ray():
        ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=2**27)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path_factory.mktemp("datasets"))
            yield Rig(tmp_path_factory.mktemp("verl"))
        tq.close()
    finally:
        ray.shutdown()
