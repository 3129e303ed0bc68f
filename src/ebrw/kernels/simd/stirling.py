"""The error of Stirling's formula, with which large factorials cancel without losing digits."""

import math

import numpy as np

from ebrw.kernels.simd.compile import inline
from ebrw.kernels.simd.lanes import Lanes

_SMALL = np.array(
    [0.0] + [math.lgamma(n + 1) - n * math.log(n) + n - math.log(2 * math.pi * n) / 2 for n in range(1, 32)]
)


@inline
def stirling_series(n: Lanes) -> Lanes:
    """`stirling_error` for n of 32 or more, on numbers, arrays or lanes."""
    step = 1.0 / (n * n)
    return (1 / 12 - (1 / 360 - (1 / 1260 - step * (1 / 1680)) * step) * step) / n


@inline
def stirling_error(n: float) -> float:
    """log n! - (n log n - n + log(2 pi n) / 2), for a whole n of at least 1."""
    return _SMALL[int(n)] if n < len(_SMALL) else stirling_series(n)


def log_poisson_peaks(count: int) -> np.ndarray:
    """The log probability that a Poisson variable of mean n equals n, for n = 0, 1, ..."""
    n = np.arange(1.0, count)
    error = stirling_series(n)
    error[: len(_SMALL) - 1] = _SMALL[1:]
    return np.concatenate([[0.0], -error - np.log(2 * np.pi * n) / 2])
