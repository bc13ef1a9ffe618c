"""A curriculum's prompts, and where each stands in its arrays."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from passband.curriculum import inputs
from passband.curriculum.domains import Domains
from passband.curriculum.evidence import Evidence, Id
from passband.curriculum.rules import Rules
from passband.errors import PassbandError


class Arrangement:
    """Each domain's prompts stand side by side, so that a slice of any array is a domain."""

    def __init__(
        self, ids: Iterable[Id], texts: Any, features: Any, measured: Any, domains: Any, mix: Any
    ) -> None:
        if isinstance(ids, set | frozenset) and not all(
            isinstance(values, Mapping | None) for values in (texts, features, domains)
        ):
            raise PassbandError(
                "A set has no order to match texts, features or domains to. Give the ids as a list."
            )
        if mix is not None and domains is None:
            raise PassbandError("mix needs each prompt's domain. Pass domains=, in the order of the ids.")
        self.positions = inputs.read_ids(ids)
        self.given = self.ids = list(self.positions)
        """The ids in the user's order, and by position."""
        sizes, order = {"": len(self.ids)}, None
        if domains is not None:
            names = inputs.read_domains(domains, self.given)
            sizes = dict(sorted(Counter(names).items()))
            order = sorted(range(len(names)), key=names.__getitem__)
            self.ids = [self.given[at] for at in order]
            self.positions = {id: position for position, id in enumerate(self.ids)}
        self.domains = Domains(sizes, inputs.read_shares(sizes if mix is None else mix, sizes))
        self.measured = inputs.read_measured({} if measured is None else measured, self.positions)
        numbers = inputs.read_features(self.given, texts, features)
        self.features = numbers if numbers is None or order is None else numbers[order]

    def measure(self, evidence: Evidence, step: int, rules: Rules) -> Evidence:
        """Count in the rollouts from outside training, as of `step`."""
        for position, measured in self.measured.items():
            evidence.measure(position, measured, step, rules)
        return evidence
