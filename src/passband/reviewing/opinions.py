"""Asking a stronger model. It sees the prompt alone, so neither the gold nor the policy can sway it."""

from collections.abc import Sequence
from dataclasses import replace

from passband._support.logging import log
from passband._support.wording import counted
from passband.errors import flags_renamed
from passband.measurement.connection import Connection
from passband.measurement.loop import Loop, Spent
from passband.measurement.prompts import KeyedPrompts
from passband.measurement.redrawing import until_sound
from passband.pools import Pool
from passband.recipe import Serving
from passband.records.ledger import Ledger
from passband.records.publishing import locked
from passband.records.reviews import Opinion, text_key
from passband.reviewing.desk import Desk
from passband.reviewing.queue import Item
from passband.reviewing.top_ups import EvenAsks
from passband.types import Prompt
from passband.verifiers import Judge

ATTEMPTS_PER_PROMPT = 3


@flags_renamed({"--model": "--ask-model", "--endpoint": "--ask-endpoint", "--api-key-env": "--ask-key-env"})
def ask_model(desk: Desk, items: Sequence[Item], settings: Serving) -> None:
    """Note the model's answers to each prompt that it has not seen. A program or an episode has none to compare.

    Its replies are rollouts like a policy's: the ledger keeps them, and those of a server gone bad are drawn again.
    """
    queue, model, home = desk.queue, settings.model or "", desk.store.path.parent
    unasked = [item for item in items if not (item.opinion and item.opinion.model == model)]
    unasked = [item for item in unasked if queue.verifier(queue.prompt(item)) not in ("code", "environment")]
    if not unasked:
        return
    log.info("Asking %s about %s. Its opinions are model-labelled.", model, counted(len(unasked), "prompt"))
    # The default verifiers read its answers, so no judge is paid and none of the user's code runs.
    prompts = [replace(queue.prompt(item), verifier=None, max_tokens=None, columns={}) for item in unasked]
    with locked(home), Ledger.open(home, write=True) as ledger:
        answered = _answers(prompts, settings, desk, ledger)
    for position, answers in answered.items():
        item, text = unasked[position], text_key(prompts[position].prompt)
        queue.advise(item, Opinion(id=item.id, text=text, model=model, answers=answers))


def _answers(
    prompts: list[Prompt], settings: Serving, desk: Desk, ledger: Ledger
) -> dict[int, list[str | None]]:
    """By position, for the prompts that the model could answer."""
    with Connection(settings) as connection, Judge() as judge, Pool.of(prompts) as pool:
        connection.identify(None)
        connection.images = desk.folder.images
        # Nobody names its checkpoint. This one keeps it apart from a policy of the same name.
        checkpoint = f"adviser {connection.identity.loaded or settings.model}"
        connection.settings = settings.model_copy(update={"checkpoint": checkpoint})
        keyed = KeyedPrompts(pool, connection.key_of, judge)

        def attempt(spent: Spent) -> list[int]:
            asks = EvenAsks(len(prompts), ATTEMPTS_PER_PROMPT)
            connection.run(Loop(keyed, asks, connection, judge, ledger, seed=0, spent=spent).run())
            return sorted(asks.answered)

        return {
            at: [
                s.answer
                for s in ledger.samples(
                    ledger.find(keyed.key(at)) or 0, keyed.judge(at), 0, ATTEMPTS_PER_PROMPT
                )
            ]
            for at in until_sound(attempt)
        }
