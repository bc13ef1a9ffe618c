"""Starting Ray so that it talks to this machine alone."""

import os
import secrets
from unittest import mock

# Ray reads these when it is imported. The first keeps it on 127.0.0.1.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
# Without a token, Ray writes one into the home folder. Its workers are nice by default, and starve on a busy machine.
os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_worker_niceness="0")


def quiet_ray():
    """Start a head node inside this context.

    Even with the dashboard and usage statistics off, its API server asks the clouds' metadata addresses where it runs.
    """
    return mock.patch("ray._private.node.Node.start_api_server")
