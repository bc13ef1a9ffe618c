import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS, CONTEXT = 2, 256


class LlamaServer(NamedTuple):
    url: str
    model: str
    weights: Path
    context: int


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("llama")) as server:
        yield server


@contextmanager
def serving(folder, *more_options, context=CONTEXT):
    """A real llama-server on loopback, serving SmolLM2."""
    program = os.environ.get("PASSBAND_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("llama-server is not on PATH, and PASSBAND_LLAMA_SERVER does not name it")
    from huggingface_hub import snapshot_download

    from tests.llama.convert import write_gguf

    weights, log = folder / "smol.gguf", folder / "server.log"
    write_gguf(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"])), weights)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--alias smol --host 127.0.0.1 --port {port} -np {SLOTS} -c {SLOTS * context} -t 1 --offline"
    with log.open("w") as output:
        server = subprocess.Popen(
            [program, "-m", weights, *options.split(), "--no-webui", "--cache-ram", "0", *more_options],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        )
    try:
        while not is_healthy(port):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield LlamaServer(f"http://127.0.0.1:{port}/v1", "smol", weights, context)
    finally:
        server.kill()
        server.wait()
        weights.unlink()


def is_healthy(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False
