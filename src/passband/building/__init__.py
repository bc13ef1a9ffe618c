"""The whole flow: read, screen, decontaminate, deduplicate, measure, band, order."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from types import NoneType
from typing import Any, Unpack

from passband._support.logging import log, printed_notes
from passband.building import rebanding
from passband.building.components import Components, open_components
from passband.building.corrections import corrected
from passband.building.domains import check_limits, check_mix, check_supply
from passband.building.episodes import reading_for, state_in, taken_objects, with_environment, with_own_tasks
from passband.building.facts import check_facts, facts_of
from passband.building.framing import PoolRecipes, as_trained, check_columns
from passband.building.importing import files_to_import, import_files
from passband.building.measuring import measure
from passband.building.misreading import refuse_collapse, try_references
from passband.building.movement import Alignment
from passband.building.priors import Priors
from passband.building.recipes import Config, load_recipe, merged
from passband.building.screening import Screening, overlapping, screened
from passband.building.summary import Built, EmptySet
from passband.building.tools import warn_of_tools
from passband.building.writing import previous_build, write
from passband.errors import PassbandError
from passband.measurement.prompts import KeyedPrompts
from passband.policies.base import Policy
from passband.pools import Pool, SourceLike, as_sources, read_pools, read_suites
from passband.pools.sources import is_stored
from passband.recipe import Recipe
from passband.recipe.keywords import BuildKeywords
from passband.recipe.signatures import takes
from passband.records.imports import imported_files
from passband.records.ledger import Ledger
from passband.records.provenance import Cost, observed
from passband.records.publishing import locked
from passband.reporting import report
from passband.reporting.leak_page import write_leak_page
from passband.reporting.sources import Sources

__all__ = ["Built", "EmptySet", "build"]


@takes(Recipe)
def build(
    *pools: Any,
    eval: Any = None,
    add: Any = None,
    config: Config | None = None,
    policy: Policy | None = None,
    progress: bool = True,
    **settings: Unpack[BuildKeywords],
) -> Built:
    """Turn pools into a training set in the folder `out`. Call it again to resume.

    A pool or a suite is a path, `hf:NAME`, a `Source`, a list of dicts, an Arrow table or a Hugging Face dataset.
    `add` gives further pools, to follow the recipe's. The settings override `config`, which is a TOML file, a
    `Recipe` or a build folder. `policy`, `verifier`, `encoder`, `environment`, `tools`, `environment_factory` and
    `reward_funcs` may be your own objects.
    """
    values: dict[str, Any] = dict(settings)
    objects = taken_objects(values)
    by_name = (str, os.PathLike, NoneType)
    own = {k: values.pop(k) for k in ("verifier", "encoder") if not isinstance(values.get(k), by_name)}
    given_pools, given_suites = [s for pool in pools for s in as_sources(pool)], as_sources(eval)
    added = as_sources(add)
    recipe = load_recipe(config, values, given_pools, given_suites, added, own_verifier="verifier" in own)
    all_pools = [*merged(given_pools, recipe.pools), *(rows for rows in added if not is_stored(rows))]
    with printed_notes(progress), ExitStack() as stack:
        recipe, loaded = with_environment(recipe, objects, own)
        if not (all_pools := with_own_tasks(all_pools, recipe, loaded)):
            raise PassbandError(
                "Name a pool, before the options: passband build POOL --eval SUITE --model NAME --out DIR"
            )
        components = open_components(recipe, stack, policy, loaded, **own)
        built = _build(recipe, all_pools, merged(given_suites, recipe.eval), components, progress, stack)
    if not built.counts.buckets["prompts"] and not built.projection:
        raise EmptySet(built)
    return built


def _build(
    recipe: Recipe,
    pools: list[SourceLike],
    eval: list[SourceLike],
    components: Components,
    show: bool,
    stack: ExitStack,
) -> Built:
    policy, judge = components.policy, components.judge
    started = datetime.now(UTC)
    images = Path(recipe.out) if recipe.out else None
    pool = stack.enter_context(read_pools(pools, recipe, images_in=images, **reading_for(policy.environment)))
    suites = read_suites(eval, recipe)
    check_columns(pool, recipe)
    check_mix(pool, recipe)
    recipes = PoolRecipes(recipe, pool.origins)
    origins = [suite.origin for suite in suites]
    check_facts(recipe, pool.origins, origins, policy)
    check_limits(recipe, policy.identity.context)

    out = Path(recipe.out or "")
    stack.enter_context(locked(out))
    previous = previous_build(out, recipe)
    policy.compare_with_stored(out)
    earlier = rebanding.earlier_build(recipe, policy)
    priors = Priors(recipe, pool)
    ledger = stack.enter_context(Ledger.open(out, write=True))
    policy.require_same_weights(ledger)
    files = files_to_import(recipe, policy, ledger)

    log.info("Read %s rows. Screening, decontaminating and deduplicating.", f"{len(pool):,}")
    pool, rejected, corrections = corrected(pool, out, earlier, judge, state_in(policy.environment, recipe))
    screening = Screening(stack.enter_context(pool), rejected)
    left = {"screened": screening.remove(screened(screening.left, recipes, components))}
    leaks, copies, scored = overlapping(screening.left, suites, recipes, components)
    refuse_collapse(pool, screening.left, copies, judge)
    left["decontaminated"] = left["screened"] - len(leaks)
    left["deduplicated"] = screening.remove(leaks | copies)
    try_references(pool, screening.removed, judge, recipe.columns)
    check_supply(screening, recipe)

    if not policy.environment:
        warn_of_tools(screening.left)
    log.info("Measuring %s prompts.", f"{left['deduplicated']:,}")
    prompts = stack.enter_context(Pool.of(as_trained(p, recipes[p.source]) for p in screening.left))
    keyed, prior = KeyedPrompts(prompts, policy.key_of, judge), Alignment(earlier, prompts)
    removed = screening.pool.view(sorted(screening.removed))
    import_files(files, keyed, removed, pool.origins, recipes, policy, judge, ledger)
    placed, spent = measure(
        keyed,
        recipe,
        policy,
        judge,
        ledger,
        earlier=prior.table,
        hints=priors.hints(keyed),
        previous=previous,
        show=show,
    )

    cost = Cost(
        rollouts=spent.rollouts, tokens=spent.tokens, probes=policy.engine.probes, seconds=spent.seconds
    )
    facts = facts_of(recipe, pool.origins, origins, policy, judge, started) | {
        "decontamination": observed(scored and scored.record),
        "measuring": observed(placed.placements.record),
        "environment": policy.environment,
        "counts": left | {"imported": placed.decisions.imported_used},
        "corrections": corrections,
        "chain": rebanding.chain_of(earlier, out),
        "movement": prior.movement(placed, screening),
        "priors": priors.records,
        "imports": imported_files(ledger, policy.key),
        "cost": cost,
    }
    sources = Sources(judge)
    record = write(out, screening, placed, facts, ledger, previous, sources)
    if not recipe.sample:
        report(out)
        if scored:
            write_leak_page(scored, scored.nearest_kept(), out)
    return Built(out, record, cost, placed.placements.record.projection, sources=sources)
