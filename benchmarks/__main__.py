"""Every benchmark with its peers, one after another: python -m benchmarks DATA_DIR. It takes a few hours."""

import subprocess
import sys
from pathlib import Path

ON_THE_DATA = """
    measuring measuring_chart serving verifying verifying_pools contamination contamination_elsewhere
    contamination_scale curriculum selecting review_triage review_intervals replenishing reading commands
"""

if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
    sys.exit(__doc__)
runs = [[name, sys.argv[1]] for name in ON_THE_DATA.split()]
runs += [
    ["verifier_fuzz"],
    ["training", ".cache/training"],
    ["training", ".cache/training", "--task", "sorting"],
]
failed = []
for name, *arguments in runs:
    print(f"\n# {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
