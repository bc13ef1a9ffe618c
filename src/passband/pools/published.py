"""Published layouts that the usual names of columns would misread.

To add one, write an entry here, a sample file in `tests/pools/published/`, and a line in `published.jsonl` beside it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

from passband.pools.columns import RowSample


@dataclass(frozen=True, eq=False)
class Published:
    """Where a layout keeps each part. What it leaves out is found by the usual names. A dot reaches into a column."""

    marks: tuple[str, ...] = ()
    """Rows that have all these columns have this layout."""
    prompt: tuple[str, ...] = ()
    """The first of these that the rows have."""
    template: str | None = None
    """The prompt, where the rows have none of those."""
    roles_in_text: bool = False
    """Whether a prompt may be a conversation written as lines of `user: ` and `assistant: `."""
    system: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    gold_fields: Mapping[str, str] = field(default_factory=dict)
    """The gold is an object: each of its keys, and the column that holds the value."""
    tests: tuple[str, ...] = ()
    prelude: tuple[str, ...] = ()
    """Python source that the tests need above them."""
    checked_by: tuple[str, ...] = ()
    """The column in which the source names its own verifier."""
    verifiers: Mapping[str, str | None] = field(default_factory=dict)
    """Our verifier for the first shell pattern that fits the name. Under None or any other name, the gold decides."""


LAYOUTS = {
    "LeetCodeDataset": Published(
        marks=("prompt", "completion", "entry_point", "test"),
        prompt=("query", "meta.query", "problem_description"),
        tests=("test",),
        prelude=("prompt",),
    ),
    "NeMo Gym": Published(
        marks=("responses_create_params.input",),
        prompt=("responses_create_params.input",),
        system=("responses_create_params.instructions",),
        id=("hash_id",),
        tests=("verifier_metadata.unit_tests",),
        checked_by=("agent_ref.name",),
        # It has hundreds of agents, each with its own way to read `expected_answer`.
        verifiers={
            "*equivalence*judge*": "judge",
            "math_formal*": "none",
            **dict.fromkeys(("*math*", "*mcqa*", "aime*", "gpqa*", "ns_tools*", "equivalence_rule*"), None),
            **dict.fromkeys(
                ("code_gen*", "comp_coding*", "instruction_following*", "simple_agent", ""), None
            ),
            "*": "none",
        },
    ),
    "open-instruct (Dolci, Tülu)": Published(
        marks=("ground_truth", "dataset"),
        roles_in_text=True,
        id=("custom_id",),
        checked_by=("dataset",),
        verifiers={
            "code": "code",
            "code_stdio": "code",
            "ifeval": "constraints",
            "ifeval_old": "constraints",
            "general-*": "judge",
            "string_f1": "none",
            "re_search_f1": "none",
            "max_length": "none",
            "up_to_max_length": "none",
            "*, *": "none",  # several verifiers, whose rewards are added
        },
    ),
    "INTELLECT code": Published(marks=("info.tests",), tests=("info.tests",)),
    "INTELLECT logic": Published(
        marks=("info.game_data_str",), checked_by=("info.task_name", "info.task"), verifiers={"*": "none"}
    ),
    "SynLogic": Published(
        marks=("extra_info.game_data_str",), checked_by=("data_source",), verifiers={"*": "none"}
    ),
    "Guru, among verl's files": Published(
        marks=("data_source", "reward_model"),
        prelude=("extra_info.prefix",),
        checked_by=("data_source",),
        verifiers={
            "stem_web": "judge",
            "stem__web*": "judge",
            "logic__zebra*": "none",
            "logic__ordering*": "none",
            "*__arcagi*": "none",
            "*__barc*": "none",
            "simulation__*": "none",
            "ood__livebench*": "none",
        },
    ),
    "Countdown": Published(
        marks=("target", "nums"),
        prompt=("prompt", "question", "problem", "messages"),
        template="Write an expression that equals {target}. Use each of the numbers {nums} exactly once, with "
        "+, -, *, / and brackets. Put the expression in <answer> </answer> tags.",
        gold_fields={"target": "target", "numbers": "nums"},
    ),
    "Knights and Knaves": Published(
        marks=("quiz", "solution_text_format"),
        prompt=("prompt",),
        template='{quiz}\nEnd with one line for each person, such as "(1) NAME is a knight", '
        "in <answer> </answer> tags.",
        gold_fields={"solution_text_format": "solution_text_format"},
    ),
    "Open R1's Codeforces": Published(
        marks=("description", "input_format", "output_format", "official_tests"),
        prompt=("prompt",),
        template="{description}\n\nInput\n{input_format}\n\nOutput\n{output_format}\n\nExamples\n{examples}",
        tests=("official_tests",),
    ),
}
USUAL = Published()


def published_layout(sample: RowSample) -> Published:
    """The first layout that these rows fit."""
    for layout in LAYOUTS.values():
        has_prompt = layout.template or not layout.prompt or sample.first(layout.prompt)
        if has_prompt and all(map(sample.find, layout.marks)):
            return layout
    return USUAL


@lru_cache(maxsize=1024)
def verifier_named(layout: Published, name: str) -> str | None:
    """Our verifier for one that the source names."""
    name = name.lower()
    return next((ours for theirs, ours in layout.verifiers.items() if fnmatchcase(name, theirs)), None)
