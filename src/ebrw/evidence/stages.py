"""Exemplar evidence while only some dimensions of the probe have been encoded (note 2 of the chapter)."""

import numpy as np

from ebrw.evidence.exemplars import Exemplars
from ebrw.evidence.practice import BlockPractice, TrialPractice
from ebrw.evidence.source import Design, Values
from ebrw.parameters import borrowed

Array = np.ndarray
MOST_DIMENSIONS = 12


class Stages(Exemplars):
    """Rates [probe, stage, response], where bit k of a stage says whether dimension k adds to the distances."""

    metric: float = borrowed(Exemplars, "metric", default=1.0)

    def __post_init__(self) -> None:
        if self.has_matrix:
            raise ValueError("Dimensions are encoded one by one, so similarity cannot be a matrix. Give coordinates.")
        super().__post_init__()
        if len(self.weights) > MOST_DIMENSIONS:
            raise ValueError(
                f"exemplars has {len(self.weights)} dimensions, and the limit is {MOST_DIMENSIONS}, since every subset "
                "of them has rates of its own."
            )

    def batch_rates(self, design: Design, values: Values) -> Array:
        size, rates = len(self.weights), super().batch_rates
        encoded = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
        return np.stack([rates(design, values | {"weights": values["weights"] * on}) for on in encoded], axis=2)

    def example(self) -> tuple[Array, dict[str, Array]]:
        return np.ones((1, 2 ** len(self.weights), len(self.responses))), {}


class StagesByBlocks(Stages, BlockPractice):
    """With a memory that grows block by block."""


class StagesByTrials(Stages, TrialPractice):
    """With a memory that grows trial by trial."""
