"""Observing the machine and the software of a build."""

import os
import platform
import re
import shutil
import subprocess
from contextlib import suppress
from importlib import metadata
from typing import Any


def machine() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()}",
        "architecture": platform.machine(),
        "cpus": os.cpu_count(),
    }


def gpu_driver() -> str | None:
    """This machine's NVIDIA cards and their driver."""
    if program := shutil.which("nvidia-smi"):
        command = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
            return "; ".join(sorted(set(listed.strip().splitlines()))) or None
    return None


def packages(*extra: str) -> dict[str, str]:
    """The versions of Python, passband, what it requires, and those of `extra` that are installed."""
    required = [
        re.split(r"[^\w.-]", line)[0]
        for line in metadata.requires("passband") or ()
        if "extra ==" not in line
    ]
    versions = {"python": platform.python_version()}
    for name in ("passband", *required, *extra):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
