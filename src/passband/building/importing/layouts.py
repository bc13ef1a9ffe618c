"""What one row of a file of rollouts says, in each layout."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from passband.building.importing.replies import (
    SeveralTurns,
    cut_off,
    from_answer,
    from_messages,
    from_responses_api,
    whole,
)
from passband.pools import names
from passband.pools.values import BadRow, Row, listed, spelling
from passband.types import Rollout

_TRACE_VERSION = 1
_VERIFIERS_LIMITS = ("max_input_tokens", "max_output_tokens", "max_total_tokens")
_PROMPT_IDS = "prompt_id problem_id question_id task_id"
_SEVERAL = "responses generations completions outputs"
_COLUMNS = {
    "text": f"{_SEVERAL} response generation completion output generated_solution generated_text model_output",
    "successes": "successes n_correct num_correct total_correct_rollouts correctness_count correct_count",
    "rollouts": "rollouts n_rollouts num_rollouts total_rollouts n_samples num_samples generations_count n",
    "ending": "finish_reasons finish_reason",
    "truncated": "truncated is_truncated",
    "complete": "is_reasoning_complete",
    "tokens": "completion_tokens output_tokens response_tokens tokens api_metadata usage",
    "reasoning": "reasoning_content",
    "reward": "correct is_correct solved correctness_math_verify acc rewards reward scores score",
    "model": "generation_model model model_name",
    "prompt": "prompt problem question problem_statement query messages raw_prompt input instruction",
    "messages": "messages",
    "error": "error",
    "temperature": "temperature",
    "top_p": "top_p",
}
"""By what it holds, a column's usual names, best first."""


class Generated(NamedTuple):
    """One row."""

    layout: str
    ids: Sequence[tuple[str, str]]
    """Each value that may be its prompt's id, after its column's name."""
    prompt: Any = None
    rollouts: Sequence[Rollout | SeveralTurns | None] = ()
    """None stands for one that failed. `tokens` is 0 where the file does not say."""
    successes: int | None = None
    """How many of them the file itself calls correct."""
    counted: int = 0
    """For bare counts, the number of rollouts."""
    model: str | None = None
    sampling: Mapping[str, Any] | None = None


class _Columns(NamedTuple):
    of: dict[str, str]
    ids: list[str]
    several: bool
    plain: bool
    """Whether there is nothing to read but an id and one response."""


def reader(id_columns: Iterable[str]) -> Callable[[Row], Generated]:
    """`id_columns` are those that gave the pools their ids."""
    id_names = [*map(names.folded, (*_PROMPT_IDS.split(), *id_columns)), *names.ID, "customid"]

    @lru_cache(maxsize=256)
    def columns_of(keys: tuple[str, ...]) -> _Columns:
        have = {names.folded(key): key for key in keys}
        found = {
            role: have[present[0]]
            for role, usual in _COLUMNS.items()
            if (present := [name for name in map(names.folded, usual.split()) if name in have])
        }
        if "totalrollouts" in have:  # Dolci's `model` is the one that a prompt's author was talking to.
            found.pop("model", None)
        ids = [have[name] for name in dict.fromkeys(id_names) if name in have]
        several = names.folded(found.get("text", "")) in _SEVERAL.split()
        marked = have.keys() & {"customid", "responsescreateparams", "ngtaskindex"}
        return _Columns(found, ids, several, found.keys() == {"text"} and not several and not marked)

    def read(row: Row) -> Generated:
        if "traces" in row and "task" in row:
            return _verifiers_episode(row)
        columns = columns_of(tuple(row))
        ids = [(key, spelling(row[key]).strip()) for key in columns.ids if row[key] not in (None, "")]
        # The commonest layout is also the one that comes by the million.
        if columns.plain and type(text := row[columns.of["text"]]) is str and text and ids:
            return Generated("rows", ids, None, (Rollout(text),))
        if "custom_id" in row and "body" in row and "response" not in row:
            raise BadRow("this is a batch job's request. Name the file of its results.")
        if is_batch_result(row):
            return _batch_result(row)
        if "responses_create_params" in row or "_ng_task_index" in row:
            return _nemo_gym(row, ids)
        return _table_row({role: row[key] for role, key in columns.of.items()}, ids, columns.several, row)

    return read


def is_batch_result(row: Row) -> bool:
    if "custom_id" not in row:
        return False
    response = listed(row.get("response"))
    if isinstance(response, dict):
        return "body" in response or "status_code" in response
    return not response and "error" in row


def batch_body(row: Row) -> tuple[Any, str | None]:
    """A batch result's answer, and what went wrong if anything did."""
    response = listed(row.get("response")) or {}
    body, status = response.get("body"), response.get("status_code")
    error = listed(row.get("error")) or (body.get("error") if isinstance(body, dict) else None)
    if body and not error and status in (None, 200):
        return body, None
    error = error or body or "no answer"
    if isinstance(error, dict):
        error = error.get("error") or error
    if isinstance(error, dict):
        error = f"{error.get('code') or ''} {error.get('message') or ''}".strip()
    return None, f"HTTP {status}: {error}" if status else str(error)


def _batch_result(row: Row) -> Generated:
    ids, (body, error) = [("custom_id", spelling(row["custom_id"]))], batch_body(row)
    if error:
        return Generated("batch results", ids, rollouts=[None])
    return Generated("batch results", ids, None, from_answer(body), model=body.get("model"), sampling=body)


def _nemo_gym(row: Row, ids: list[tuple[str, str]]) -> Generated:
    if "response" not in row:
        raise BadRow("this is an input of NeMo Gym, with no response. Name the file of its rollouts.")
    asked, response = listed(row.get("responses_create_params")) or {}, listed(row["response"]) or {}
    for holder in ("verifier_metadata", "metadata"):
        if isinstance(inner := row.get(holder), dict):
            ids += [(key, spelling(inner[key])) for key in inner if names.folded(key) in names.ID]
    rollout = from_responses_api(response)
    successes = _solved([row.get("reward")])
    return Generated(
        "NeMo Gym", ids, asked.get("input"), [rollout], successes, 0, response.get("model"), asked
    )


def _verifiers_episode(row: Row) -> Generated:
    task = listed(row["task"])
    data = task["data"]
    ids = [("id", spelling(id)) for id in (data.get("id"), task.get("key")) if id not in (None, "")]
    # A judge's or a simulated user's trace is not the policy's rollout.
    traces = [trace for trace in listed(row["traces"]) if trace.get("agent", {}).get("trainable", True)]
    if not row.get("ok", True) or not traces:
        return Generated("vf-eval", ids, data.get("prompt"), [None])
    trace = traces[0]
    if trace.get("version", _TRACE_VERSION) > _TRACE_VERSION:
        raise BadRow(f"the trace has verifiers' format {trace['version']}, which is new. Upgrade passband.")
    call: Row = next((call for call in reversed(trace.get("calls") or ()) if not call.get("error")), {})
    replies = [node["message"] for each in traces for node in each.get("nodes", ()) if node.get("sampled")]
    cut = cut_off(call.get("finish_reason")) or trace.get("stop_condition") in _VERIFIERS_LIMITS
    rollout = from_messages(replies, whole((call.get("usage") or {}).get("completion_tokens")), cut)
    rewards = [reward for reward in (trace.get("rewards") or {}).values() if reward]
    total = sum(_number(reward["score"]) * _number(reward.get("weight", 1)) for reward in rewards)
    successes = _solved([total]) if rewards else None
    return Generated(
        "vf-eval", ids, data.get("prompt"), [rollout], successes, 0, call.get("model"), call.get("sampling")
    )


def _table_row(cells: dict[str, Any], ids: list[tuple[str, str]], several: bool, row: Row) -> Generated:
    prompt, texts, model = cells.get("prompt"), cells.get("text"), cells.get("model") or None
    has_counts = "successes" in cells and "rollouts" in cells
    if "text" not in cells and not has_counts:
        chat = listed(cells.get("messages"))
        if not (isinstance(chat, list) and chat and chat[-1].get("role") == "assistant"):
            raise BadRow(
                f"there is no rollout among its columns ({', '.join(row):.200}). Give `id` and `response`, "
                "`id` and a list of `generations`, or `id`, `successes` and `rollouts`."
            )
        prompt, texts = chat[:-1], chat[-1]
    if not ids and not prompt:
        raise BadRow(f"no column holds an id or a prompt ({', '.join(row):.200}). Add `id` or `prompt`.")
    if several:
        texts = listed(texts) or []
        if not isinstance(texts, list):
            raise BadRow(f"the generations must be a list, not {texts!r:.40}. Call a single one `response`.")
    elif type(texts) is not list or any(isinstance(item, dict) and "role" in item for item in texts):
        texts = [] if texts in (None, "") and has_counts else [texts]
    if has_counts and (total := whole(cells["rollouts"])) > len(texts) and (several or not texts):
        # Where only some of the texts were kept, nothing says that they were chosen at random.
        if cells["successes"] in (None, "", "NaN", "nan") or (successes := whole(cells["successes"])) > total:
            raise BadRow(f"it has {spelling(cells['successes']) or 'no'} successes in {total} rollouts.")
        return Generated("counts", ids, prompt, (), successes, total, model, cells)
    rollouts = _rollouts(texts, cells)
    if len(rollouts) == 1 and isinstance(texts[0], dict):
        model = model or texts[0].get("model")
    if several and cells.get("successes") not in (None, ""):
        solved: int | None = int(_number(cells["successes"]))
    else:
        solved = _solved(_each(cells["reward"], len(texts), strict=False)) if "reward" in cells else None
    return Generated("lists" if several else "rows", ids, prompt, rollouts, solved, 0, model, cells)


def _rollouts(texts: list[Any], cells: dict[str, Any]) -> list[Rollout | SeveralTurns | None]:
    if cells.get("error") not in (None, "", False):
        return [None] * len(texts)
    count = len(texts)
    about = [
        _each(cells[role], count) if role in cells else [None] * count
        for role in ("ending", "truncated", "complete", "tokens", "reasoning")
    ]
    rollouts: list[Rollout | SeveralTurns | None] = []
    for text, ending, truncated, complete, tokens, reasoning in zip(texts, *about, strict=True):
        if isinstance(text, dict) and "role" not in text and "text" not in text:
            rollouts += from_answer(text)
            continue
        if isinstance(text, dict) and "text" in text:
            text, ending = text["text"], text.get("finish_reason", ending)
        cut = cut_off(ending)
        if cut is None or (text in (None, "") and not ending and not reasoning):
            rollouts.append(None)
            continue
        cut = cut or _flag(truncated) is True or _flag(complete) is False
        if isinstance(tokens, dict):
            tokens = tokens.get("completion_tokens") or tokens.get("output_tokens")
        tokens = len(tokens) if isinstance(tokens, list) else whole(tokens)
        if type(text) is str and not reasoning:
            rollouts.append(Rollout(text, tokens, cut))
        else:
            message = text if isinstance(text, dict) else {"content": spelling(text), "reasoning": reasoning}
            rollouts.append(from_messages(text if isinstance(text, list) else [message], tokens, cut))
    return rollouts


def _each(value: Any, count: int, strict: bool = True) -> list[Any]:
    """A value for each of a row's rollouts. One that is not a list cannot be shared out among several."""
    value = listed(value)
    if isinstance(value, list) and len(value) == count:
        return value
    if count == 1:
        return [value]
    if strict and value and isinstance(value, list):
        raise BadRow(f"it has {count} generations, but a list about them has {len(value)} items.")
    return [None] * count


def _flag(value: Any) -> bool | None:
    if value is None or type(value) is bool:
        return value
    known = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": None}
    if (word := spelling(value).strip().lower().removesuffix(".0")) not in known:
        raise BadRow(f"{value!r:.40} stands where true or false should.")
    return known[word]


def _number(value: Any) -> float:
    word = spelling(value).lower()
    return float({"true": "1", "false": "0"}.get(word, word))


def _solved(rewards: Sequence[Any]) -> int | None:
    """None unless each reward says plainly whether its rollout was correct."""
    try:
        numbers = list(map(_number, rewards))
    except ValueError:
        return None
    return numbers.count(1) if set(numbers) <= {1, 0, -1} else None
