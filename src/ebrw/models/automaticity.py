"""Automaticity as a shift from a rule to memory."""

from typing import Any

from ebrw.decision.rule_race import RuleRace
from ebrw.evidence.counting import Counting, CountingByBlocks, CountingByTrials
from ebrw.models.model import Model
from ebrw.models.named import build, keywords_of
from ebrw.parameters import unknown_name

_PRACTICE = {None: Counting, "blocks": CountingByBlocks, "trials": CountingByTrials}


@keywords_of(Counting, RuleRace)
class Automaticity(Model):
    """Counting races exemplar retrieval, and the first to finish responds (after Palmeri, 1997).

    `numerosities` gives the number of elements in each exemplar, which is also its response. Probes that are not
    exemplars need a `numerosity` column. With `practice="blocks"` or `"trials"`, memory starts empty and grows.
    `predict` and `simulate` add the column `rule_won`.
    """

    def __init__(self, exemplars: Any, numerosities: Any, *, practice: str | None = None, **parameters: Any) -> None:
        if practice not in _PRACTICE:
            raise unknown_name("practice", practice, ["blocks", "trials"])
        super().__init__(
            build(_PRACTICE[practice], exemplars, numerosities, parameters=parameters), RuleRace, **parameters
        )
