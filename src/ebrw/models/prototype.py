"""Prototype models, with and without response times."""

from typing import Any

from ebrw.decision.choice import ChoiceRule
from ebrw.decision.distribution import Distribution
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.prototypes import Prototypes
from ebrw.models.model import Model
from ebrw.models.named import build, keywords_of


@keywords_of(Prototypes, ChoiceRule)
class Prototype(Model):
    """Choices by similarity to each category's prototype (Eqs. 1-3 of Devraj et al., 2021, who use `metric=1`).

    A prototype is the mean of the `exemplars`, weighted by their feedback in `categories`. To give the prototypes
    themselves, pass one row for each category.
    """

    def __init__(self, exemplars: Any, categories: Any, **parameters: Any) -> None:
        super().__init__(build(Prototypes, exemplars, categories, parameters=parameters), ChoiceRule, **parameters)


@keywords_of(Prototypes, RandomWalk)
class PBRW(Model):
    """The prototype-based random walk: as `EBRW`, but only the prototypes of `Prototype` race to be retrieved."""

    def __init__(
        self, exemplars: Any, categories: Any, *, rule: type[Distribution] | None = None, **parameters: Any
    ) -> None:
        super().__init__(build(Prototypes, exemplars, categories, parameters=parameters), rule, **parameters)
