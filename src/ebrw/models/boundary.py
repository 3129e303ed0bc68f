"""Decision-boundary models of two categories."""

from typing import Any

from ebrw.decision.distance import DistanceRule
from ebrw.decision.distribution import Distribution
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.boundary import Boundary
from ebrw.models.model import Model
from ebrw.models.named import build, keywords_of


@keywords_of(Boundary, RandomWalk)
class BoundaryWalk(Model):
    """A new noisy percept on every step moves a walk, towards the category on whose side of a boundary it falls.

    `boundary` is "linear" or "quadratic", to derive it from the exemplars and their categories, or a mapping of
    its `linear`, `constant` and optional `quadratic` coefficients, positive for the first response. Coefficients
    need no exemplars; `categories` is then the two labels, by default ("A", "B").
    """

    def __init__(
        self,
        exemplars: Any = None,
        categories: Any = None,
        *,
        rule: type[Distribution] | None = None,
        **parameters: Any,
    ) -> None:
        super().__init__(build(Boundary, exemplars, categories, parameters=parameters), rule, **parameters)


@keywords_of(Boundary, DistanceRule)
class BoundaryDistance(Model):
    """One noisy percept decides, in a time that falls with distance from the boundary. Built as `BoundaryWalk` is."""

    def __init__(self, exemplars: Any = None, categories: Any = None, **parameters: Any) -> None:
        super().__init__(build(Boundary, exemplars, categories, parameters=parameters), DistanceRule, **parameters)
