"""Drawing responses from a table of probabilities."""

import numpy as np

from ebrw.kernels.simd.compile import kernel
from ebrw.kernels.simd.lanes import WIDTH, repeat, where
from ebrw.kernels.simd.memory import store
from ebrw.kernels.simd.random import per_trial, start_stream, uniform


@kernel
def choose_responses(key: np.ndarray, start: int, n: int, cumulative: np.ndarray, response: np.ndarray) -> None:
    """`cumulative[r, cell]` is the probability of responses 0 to r."""
    state = start_stream(key, start, 0)
    for at in range(0, len(response), WIDTH):
        u, state = uniform(state)
        chosen = repeat(0.0)
        for r in range(len(cumulative) - 1):
            chosen += where(u > per_trial(cumulative[r], start + at, n), 1.0, 0.0)
        store(response, at, chosen)
