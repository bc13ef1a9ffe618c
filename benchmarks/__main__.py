"""Every benchmark with its peers, or those named: python -m benchmarks DATA_DIR [NAME ...]. All take a few hours."""

import subprocess
import sys
import time
from pathlib import Path

ON_THE_DATA = """
    measuring measuring_chart measuring_large graded episodes importing serving verifying verifying_pools cheating
    constraints contamination contamination_questions
    rounds contamination_elsewhere contamination_scale curriculum selecting review_triage replenishing reading commands
"""
WITHOUT_IT = """
    review_intervals --trials 1500
    mix
    pool_shares
    verifier_fuzz 60 4
    training .cache/training
    training.through_trl .cache/training
"""

if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
    sys.exit(__doc__)
runs = [[name, sys.argv[1]] for name in ON_THE_DATA.split()] + list(
    map(str.split, WITHOUT_IT.strip().splitlines())
)
known = list(dict.fromkeys(name for name, *_ in runs))
wanted = sys.argv[2:] or known
if not set(wanted) <= set(known):
    sys.exit(f"The benchmarks are {', '.join(known)}.")
failed = []
for name, *arguments in sorted(
    (run for run in runs if run[0] in wanted), key=lambda run: wanted.index(run[0])
):
    print(f"\n# {name}\n", flush=True)
    began = time.monotonic()
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=False).returncode:
        failed.append(name)
    print(f"\n({time.monotonic() - began:.0f} s)", flush=True)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
