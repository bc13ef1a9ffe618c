"""Time and memory of reading a pool, beside `datasets` and pandas.

python -m benchmarks.reading DATA_DIR [ROWS...]

The rows are GSM8K's, numbered so that each is distinct. Each reader runs once in a fresh process, imports included,
and ends with every question and answer as Python strings. Parsing is 20 to 50% of passband's time. The rest is work
that the peers do not do: taking the gold out of the solution, hashing the id, and spooling the row to a file.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FORMATS = ("jsonl", "json", "csv", "parquet")

# Each reader ends with every row's question and answer as Python strings, once.
READERS = {
    "passband": """
from passband.pools import read_pools
from passband.recipe import Reading
count = sum(bool(p.prompt and p.gold) for p in read_pools([path], Reading()))""",
    "datasets": """
import datasets
kind = path.rpartition(".")[2].replace("jsonl", "json")
rows = datasets.load_dataset(kind, data_files=path, split="train", cache_dir=path + ".cache")
count = sum(bool(q and a) for b in rows.iter(1000) for q, a in zip(b["question"], b["answer"]))""",
    "pandas": """
import pandas
kind = path.rpartition(".")[2]
rows = pandas.read_json(path, lines=True) if kind == "jsonl" else getattr(pandas, "read_" + kind)(path)
count = sum(bool(q and a) for q, a in zip(rows["question"], rows["answer"]))""",
}
# A child's ru_maxrss starts at its parent's, so the peak is read from /proc.
REPORT = """
import re, time
print(count, time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""


def rows_from(data: Path, count: int):
    problems = [json.loads(line) for line in (data / "pools/gsm8k_train.jsonl").open(encoding="utf-8")]
    for number in range(count):
        problem = problems[number % len(problems)]
        yield {"question": f"Problem {number}. {problem['question']}", "answer": problem["answer"]}


def write(path: Path, rows) -> None:
    if path.suffix == ".parquet":
        schema = pa.schema({"question": pa.string(), "answer": pa.string()})
        with pq.ParquetWriter(path, schema) as writer:
            while batch := list(islice(rows, 100_000)):
                writer.write_table(pa.Table.from_pylist(batch))
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["question", "answer"])
            writer.writeheader()
            writer.writerows(rows)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            file.writelines(("," if number else "[") + json.dumps(row) for number, row in enumerate(rows))
            file.write("]")


def measure(reader: str, path: Path, count: int) -> str:
    script = f"import sys\npath = sys.argv[1]{READERS[reader]}{REPORT}"
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True, env=environment
    )
    if done.returncode:
        return f"failed (exit {done.returncode})"
    read, seconds, kilobytes = done.stdout.split()
    if int(read) != count:
        return f"read {int(read):,} rows"
    return f"{float(seconds):.1f} s, {int(kilobytes) / 1024:,.0f} MB"


def main() -> None:
    data, counts = Path(sys.argv[1]), [int(text) for text in sys.argv[2:]] or [100_000, 1_000_000]
    print(f"| Format | Rows | File | {' | '.join(READERS)} |\n{'|---' * (3 + len(READERS))}|")
    for count in counts:
        for kind in FORMATS:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"pool.{kind}"
                write(path, rows_from(data, count))
                cells = " | ".join(measure(reader, path, count) for reader in READERS)
                print(f"| {kind} | {count:,} | {path.stat().st_size / 2**20:,.0f} MB | {cells} |", flush=True)


if __name__ == "__main__":
    main()
