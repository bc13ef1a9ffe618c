"""The usual names of columns, best first, as `folded` spells them. A dot reaches into a column."""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """One spelling for `Final Answer`, `final_answer` and `finalAnswer`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def _names(text: str) -> tuple[str, ...]:
    return tuple(name if "." in name else folded(name) for name in text.split())


PROMPT = _names(
    "prompt problem question problem_statement question_content question_text problem_text query "
    "instruct_prompt messages conversations conversation context_messages chat instruction input inputs "
    "prompts description problem_description statement task text content q raw_prompt"
)
CONTEXT = _names("body context passage story paragraph article")
SYSTEM = _names("system_prompt system")

# A gold under one of these names outranks a column of tests.
DECLARED_GOLD = _names("gold reward_model.ground_truth reward_spec.ground_truth ground_truth")
GOLD = DECLARED_GOLD + _names(
    "final_answer answer expected_answer correct_answer gold_answer reference_answer ground_truth_answer "
    "gt_answer short_answer answer_key answers golden_answers target targets correct correct_option "
    "answer_index answer_idx gt ans extra_info.answer label "
    "metadata.expected_answer verifier_metadata.expected_answer verification_info.ground_truth"
)
# These may hold a worked solution, which is a gold only through the answer that it marks.
SOLUTION = _names("solution reference_solution reference output response completion result a")
TESTS = _names(
    "test_list tests test test_cases unit_tests test_code input_output public_test_cases private_test_cases "
    "public_tests private_tests verification_info"
)
CHOICES = _names("choices options answer_choices endings question.choices metadata.options")
RULES = _names("instruction_id_list extra_info.instruction_id_list verifier_metadata.instruction_id_list")
RULE_ARGUMENTS = _names("kwargs extra_info.kwargs verifier_metadata.kwargs")
MEDIA = re.compile(
    r"(?:decoded|question|input)?(?:image|img|picture|figure)s?(?:(?:path|url|file|filename)s?|bytes|b64|base64|data|\d+)?"
    r"|(?:video|audio)s?(?:path|file)?"
)
RECORDING = re.compile(r"\Adata:|\.(?:mp4|webm|mov|avi|mkv|wav|mp3|flac|ogg|m4a)\Z", re.IGNORECASE)

ID = _names("id unique_id task_id problem_id question_id prompt_id record_id uuid uid qid extra_info.id")
# Under these names a whole number is the row's number, which moves when the file is edited.
INDEX = _names("idx index extra_info.index")
SUBJECT = _names(
    "subject topic category subfield subdomain domain problem_type type solution_type source data_source"
)
VERIFIER = _names("verifier extra_info.verifier")

ANSWERS = frozenset(GOLD + SOLUTION)
KNOWN = frozenset(PROMPT + CONTEXT + GOLD + SOLUTION + TESTS + CHOICES + ID)
