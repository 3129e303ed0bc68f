"""The chapter's power law of memory strength."""

import numpy as np

from ebrw.evidence.source import Evidence, Values
from ebrw.parameters import parameter


class Forgetting(Evidence):
    """Strength at lag j is strength * j^-decay + asymptote, where the latest item has lag 1."""

    decay: float = parameter(0.0, "", "exponent of the fall of strength with lag", search=(0, 6))
    asymptote: float = parameter(0.0, "", "strength that no lag takes away", search=(1e-3, 100), log=True)

    @staticmethod
    def strength_by_lag(values: Values, lags: int) -> np.ndarray:
        """[set, lag - 1]."""
        return values["strength"][:, :lags] * np.arange(1.0, lags + 1) ** -values["decay"] + values["asymptote"]
