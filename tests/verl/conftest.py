import os
import secrets

import pytest

from tests.quiet_ray import quiet_ray


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A local Ray with verl's queue and workers. Starting them is slow, so all tests share them."""
    import ray
    import transfer_queue as tq

    from tests.verl.rig import Rig

    # Without one, Ray writes a token into the home folder.
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    # Ray's workers give way to everything else by default, and then starve on a busy machine.
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
    with quiet_ray():
        ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=2**27)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path_factory.mktemp("datasets"))
            # Otherwise loading a local file is reported to the Hub's download counter.
            patch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
            yield Rig(tmp_path_factory.mktemp("verl"))
        tq.close()
    finally:
        ray.shutdown()
