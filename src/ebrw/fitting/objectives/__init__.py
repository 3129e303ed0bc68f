"""What a fit minimises."""

from ebrw.fitting.objectives.base import FLOOR, Objective, settings_at
from ebrw.fitting.objectives.least_squares import LeastSquares
from ebrw.fitting.objectives.likelihoods import Choices, Likelihood, Multinomial
from ebrw.fitting.objectives.quantiles import Quantiles

__all__ = ["FLOOR", "OBJECTIVES", "Multinomial", "Objective", "Quantiles", "settings_at"]
OBJECTIVES: dict[str, type[Objective]] = {kind.name: kind for kind in (Likelihood, Choices, LeastSquares, Quantiles)}
