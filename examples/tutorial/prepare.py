"""Writes the tutorial's pool and eval suite, and pretrains the toy model until it is half good at sums."""

import json
from pathlib import Path

import numpy as np
from toy import Model

rng = np.random.default_rng(0)
small, large = range(2, 10), range(1, 31)
sums = [(a, "plus", b, a + b, "addition") for a in large for b in large]
sums += [(a, "minus", b, a - b, "subtraction") for a in large for b in large if a > b]
sums += [(a, "times", b, a * b, "multiplication") for a in small for b in small]
rows = [
    {
        "id": f"{a}-{word}-{b}",
        "question": f"What is {a} {word} {b}?",
        "answer": str(result),
        "subject": subject,
    }
    for a, word, b, result, subject in sums
]

# Small numbers come up more often, so the model ends up better at them.
frequency = np.array([1 / max(a, b) ** 1.5 for a, _, b, _, _ in sums])
model = Model.untrained(rng)
for _ in range(1500):
    batch = rng.choice(rows, 64, p=frequency / frequency.sum())
    model.update([row["question"] for row in batch], [int(row["answer"]) for row in batch], [1] * 64, 0.3)
model.save("base")

# Like a real pool, this one has faults: eval items, a copy, a row that cannot be checked, and two wrong golds.
wrong = {"3-plus-4": "8", "9-minus-5": "14"}
others = list(rng.permutation([row for row in rows if row["id"] not in wrong]))
suite, pool = others[:40], others[37:433]
pool += [row | {"answer": wrong[row["id"]]} for row in rows if row["id"] in wrong]
pool += [pool[10] | {"id": "copy"}, {"id": "proof", "question": "Prove that 7 is prime.", "answer": ""}]
for name, written in {"sums.jsonl": pool, "eval.jsonl": suite}.items():
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in written))
print(f"Wrote sums.jsonl ({len(pool)} rows), eval.jsonl ({len(suite)}) and the model `base`.")
