"""Automaticity as a shift from a rule to memory."""

from typing import Any

from ebrw.decision.rule_race import RuleRace
from ebrw.evidence.counting import Counting, CountingByBlocks, CountingByTrials
from ebrw.models.model import Model
from ebrw.models.named import category_evidence, keywords_of

_PRACTICE = {None: Counting, "blocks": CountingByBlocks, "trials": CountingByTrials}


@keywords_of(Counting, RuleRace)
class Automaticity(Model):
    """Counting races exemplar retrieval, and the first to finish responds (after Palmeri, 1997).

    `numerosities` gives the number of elements in each exemplar, which is also its response. Probes that are not
    exemplars need a `numerosity` column. With `practice="blocks"` or `"trials"`, memory starts empty and grows.
    `predict` and `simulate` add the column `rule_won`.
    """

    def __init__(self, exemplars: Any, numerosities: Any, *, practice: str | None = None, **parameters: Any) -> None:
        evidence = category_evidence(exemplars, numerosities, practice, parameters, _PRACTICE)
        super().__init__(evidence, RuleRace, **parameters)
