"""Asking a stronger model. It sees the prompt alone, so neither the gold nor the policy can sway it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from passband._support.logging import log
from passband._support.wording import counted
from passband.errors import PromptFailed, PromptTooLong, flags_renamed
from passband.measurement.connection import Connection
from passband.recipe import Serving
from passband.records.reviews import Opinion, text_key
from passband.reviewing.desk import Desk
from passband.reviewing.queue import Item
from passband.types import Rollout
from passband.verifiers import verify

ATTEMPTS_PER_PROMPT = 3
_PROMPTS_AT_ONCE = 16


@flags_renamed({"--model": "--ask-model", "--endpoint": "--ask-endpoint", "--api-key-env": "--ask-key-env"})
def ask_model(desk: Desk, items: Sequence[Item], settings: Serving) -> None:
    """Store the model's answers to each prompt that it has not seen. A program has no answer to compare."""
    queue, model = desk.queue, settings.model or ""
    unasked = [item for item in items if not (item.opinion and item.opinion.model == model)]
    unasked = [item for item in unasked if not queue.is_code(queue.prompt(item))]
    if not unasked:
        return
    log.info("Asking %s about %s. Its opinions are model-labelled.", model, counted(len(unasked), "prompt"))
    with Connection(settings) as connection:
        connection.identify(None)
        connection.images = desk.folder.images
        connection.run(connection.ready([queue.prompt(item).prompt for item in unasked[:8]]))
        connection.run(_ask_all(desk, unasked, connection))


async def _ask_all(desk: Desk, items: Sequence[Item], connection: Connection) -> None:
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            prompt, drawn = desk.queue.prompt(item), list[Rollout]()
            with suppress(PromptTooLong, PromptFailed):
                while len(drawn) < ATTEMPTS_PER_PROMPT:
                    request = connection.request(prompt.prompt, prompt.tools)
                    drawn += await connection.engine.generate(request, range(len(drawn), ATTEMPTS_PER_PROMPT))
                answers = [
                    verify(r.text, prompt.gold, prompt=prompt.prompt, truncated=r.truncated).answer
                    for r in drawn
                ]
                model = connection.settings.model or ""
                desk.queue.advise(
                    item, Opinion(id=item.id, text=text_key(prompt.prompt), model=model, answers=answers)
                )

    workers = [asyncio.create_task(work()) for _ in range(_PROMPTS_AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
