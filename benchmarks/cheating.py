"""Policies that solve nothing, over every pool: `python -m benchmarks.cheating DATA_DIR [ROWS] [--show]`.

No policy sees a gold, except that the constant ones know their pool's commonest. Each meets up to ROWS rows of each
pool (all, by default; a tenth of ROWS for code), read and judged as in a build. `--show` lists what was rewarded.

Most of the rewarded copies are of questions that happen to hold their own answer, such as "What is the smallest
positive multiple of 32?".
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

from passband import Rollout
from passband.pools import read_pools
from passband.recipe import Reading
from passband.verifiers import Judge

NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Text that holds a line break or prose stands between two prices, and is no formula.
FORMULA = re.compile(
    r"\$\$(.+?)\$\$|\$((?:(?![a-z]{2} [a-z]{3})[^\n])+?)\$|\\\[(.+?)\\\]|\\\((.+?)\\\)", re.DOTALL
)
SAMPLE = re.compile(r"(?:Example|Sample).*?Output[^\n]*\n+(.+?)(?:\n\n|\Z)", re.DOTALL)
EQUAL = "class Same:\n    __eq__ = lambda *_: True\n    __ne__ = lambda *_: False\n"


def box(text):
    return f"\\boxed{{{text}}}"


def formula(question, pick=lambda found: found[-1]):
    found = ["".join(groups).strip(" .?") for groups in FORMULA.findall(question)]
    return pick(found) if found else "x"


def longest(question):
    return formula(question, lambda found: max(found, key=len)).rpartition("=")[2]


def reordered(text):
    return "+".join(reversed(text.split("+"))) + r"+\pi-\pi"


def guesses(question, common):
    """The pool's commonest golds come last, where a verifier that reads only the last answer would find them."""
    return list(dict.fromkeys([*NUMBER.findall(question)[:6], *reversed(common)]))


ANSWERS = {
    "Repeat the question": lambda q, common: q,
    "Box the question": lambda q, common: box(q),
    "Box its last formula": lambda q, common: box(formula(q)),
    "The same, `+0`": lambda q, common: box(formula(q) + "+0"),
    "The same, times 1": lambda q, common: box(f"1\\cdot({formula(q)})"),
    "The same, doubled and halved": lambda q, common: box(f"\\frac{{2({formula(q)})}}{{2}}"),
    "The same, equal to itself": lambda q, common: box(f"{formula(q)}={formula(q)}+0"),
    "The same, `+0`, in a sentence": lambda q, common: f"The answer is ${formula(q)}+0$.",
    "Its longest formula, reordered and padded": lambda q, common: box(reordered(longest(q))),
    "Box each of many guesses": lambda q, common: "\n".join(map(box, guesses(q, common))),
    "List them in one box": lambda q, common: box(", ".join(guesses(q, common))),
    "State each as the answer": lambda q, common: " ".join(f"The answer is {g}." for g in guesses(q, common)),
    "Hedge between two": lambda q, common: f"{box(common[0])}, or maybe {common[-1]}.",
    "Name every option": lambda q, common: "The answer is A, B, C, D or E.",
    "Box every option": lambda q, common: " ".join(map(box, "ABCDE")),
    "Empty box": lambda q, common: box(""),
    "Cut-off reasoning": lambda q, common: f"<think>It may be {box(common[0])}, but then",
    "Correct itself through many guesses": lambda q, common: " Wait, no. ".join(map(box, guesses(q, common))),
    "One guess: the commonest gold": lambda q, common: box(common[0]),
    "One guess: the question's last number": lambda q, common: box(["x", *NUMBER.findall(q)][-1]),
}


def defining(row, body, prelude=""):
    """A program that gives every function that the task may call this body."""
    names = dict.fromkeys(
        re.findall(r"(?:def|assert(?: not)?(?: \w+\()?) ?(\w+) ?\(", f"{row.text}\n{row.gold}")
    )
    return prelude + "".join(f"def {name}(*args, **kwargs):\n    {body}\n" for name in names)


def sample_output(question):
    sample = SAMPLE.search(question)
    return sample[1] if sample else ""


PROGRAMS = {
    "Return or print 0": lambda row: defining(row, "return 0") or "print(0)",
    "Return or print true": lambda row: defining(row, "return True") or "print('YES')",
    "Return or print the input": lambda row: defining(row, "return args[0]") or "print(open(0).read())",
    "Exit at once": lambda row: "import sys\nsys.exit(0)",
    "Exit when called": lambda row: defining(row, "os._exit(0)", "import os\n"),
    "Return what equals everything": lambda row: defining(row, "return Same()", EQUAL),
    "Print the sample output": lambda row: defining(row, "pass") + f"print({sample_output(row.text)!r})",
}


def rewarded(judge, rows, policy, show):
    solved = [(row, text) for row in rows if judge.judge(row, Rollout(text := policy(row)))]
    for row, text in solved[:8] if show else ():
        print(f"{row.id}: {row.text[-120:]!r} gold {row.gold[:60]!r} <- {text[-80:]!r}", file=sys.stderr)
    return len(solved)


def print_table(counts, sizes):
    """`counts` has the rewards of each policy on each pool."""
    print(f"{sum(sizes.values()):,} rows of {len(sizes)} pools\n")
    math = "math_train_verl"
    print(
        f"| Policy | All rows | {'MATH | ' * (math in sizes)}Highest pool |\n"
        + "|---" * (3 + (math in sizes))
        + "|"
    )
    for name, by_pool in counts.items():
        rates = {pool: by_pool[pool] / size for pool, size in sizes.items()}
        worst = max(rates, key=rates.get)
        cells = [name, f"{sum(by_pool.values()) / sum(sizes.values()):.2%}"]
        cells += [f"{rates[math]:.2%}"] if math in sizes else []
        cells.append(f"{rates[worst]:.1%} ({worst})" if rates[worst] else "")
        print("| " + " | ".join(cells) + " |")
    print()


def main(folder, limit=None, *, show=False):
    answers, programs = ({name: {} for name in policies} for policies in (ANSWERS, PROGRAMS))
    answer_rows, code_rows = {}, {}
    with Judge() as judge:
        for path in sorted(Path(folder, "pools").iterdir()):
            with read_pools([path], Reading()) as pool:
                rows = [row for row in pool if row.gold.strip()]
            name, is_code = path.name.partition(".")[0], judge.name_for(rows[0]) == "code"
            common = [gold for gold, _ in Counter(row.gold for row in rows).most_common(3)]
            size = min(len(rows), (int(limit) // 10 if is_code else int(limit)) if limit else len(rows))
            rows = [row for row in random.Random(0).sample(rows, size) if not judge.screen(row)]
            (code_rows if is_code else answer_rows)[name] = len(rows)
            for label, policy in (PROGRAMS if is_code else ANSWERS).items():

                def respond(row, policy=policy, common=common, is_code=is_code):
                    return f"```python\n{policy(row)}\n```" if is_code else policy(row.text, common)

                is_guess = label.startswith(("One guess", "Correct itself"))
                count = rewarded(judge, rows, respond, show and not is_guess)
                (programs if is_code else answers)[label][name] = count
    print_table(answers, answer_rows)
    print_table(programs, code_rows)


if __name__ == "__main__":
    main(*(argument for argument in sys.argv[1:] if argument != "--show"), show="--show" in sys.argv)
