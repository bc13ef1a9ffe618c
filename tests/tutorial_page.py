"""Runs the commands of docs/tutorial.md, and writes their output into it: python -m tests.tutorial_page"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/tutorial.md"
PORT, FOLDER = "8765", ".../examples/tutorial"
"""How the page writes the server's port, and the folder that the reader is in."""
# In a console block: a command after `$ `, and the output under it.
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
SEPARATOR = "\f"


def with_real_output(page, folder):
    """The page, with what each command prints when one shell runs them all in a fresh copy of the example."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    written = (ROOT / "examples/tutorial/.gitignore").read_text().replace("/", "").splitlines()
    work = shutil.copytree(
        ROOT / "examples/tutorial", folder / "work", ignore=shutil.ignore_patterns(*written)
    )
    recipe = work / "recipe.toml"
    recipe.write_text(recipe.read_text().replace(PORT, port))

    commands = [command.replace(PORT, port) for command, _ in COMMAND.findall(page)]
    script = "set -e -o pipefail\n" + "".join(f"{command}\nprintf '{SEPARATOR}'\n" for command in commands)
    outputs = iter(_run(script, work).replace(port, PORT).replace(str(work), FOLDER).split(SEPARATOR))
    return COMMAND.sub(lambda found: f"$ {found[1]}\n{next(outputs)}", page)


def _run(script, folder):
    """The script's standard output. Files take it, since a pipe would stay open while the server runs."""
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        shell = subprocess.Popen(
            ["bash", "-c", script], cwd=folder, env=variables, stdout=output, stderr=errors, process_group=0
        )
        try:
            status = shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        errors.seek(0)
        assert status == 0, errors.read()
        return output.read()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PAGE.write_text(with_real_output(PAGE.read_text(), Path(scratch).resolve()))
