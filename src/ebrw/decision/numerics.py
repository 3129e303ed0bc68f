"""Quantiles and truncated moments, from a distribution function."""

from collections.abc import Callable

import numpy as np

Array = np.ndarray
LogFunction = Callable[[Array, Array, Array], Array]  # of time, cell and response


def crossing(
    function: LogFunction, rising: bool, target: Array, low: Array, guess: Array, cell: Array, response: Array
) -> Array:
    """The time after `low` at which a monotone function reaches `target`."""
    from scipy.optimize.elementwise import find_root

    def excess(time: Array, target: Array, cell: Array, response: Array) -> Array:
        # Bounded, since the function is -inf at the start of its support.
        gap = np.clip(function(time.copy(), cell.astype(np.int64), response.astype(np.int64)) - target, -700, 700)
        return gap if rising else -gap

    high = guess.copy()
    short = np.arange(len(high))
    for _ in range(64):
        short = short[excess(high[short], target[short], cell[short], response[short]) < 0]
        if not len(short):
            break
        high[short] += 2 * (high[short] - low[short])
    found = find_root(excess, (low, high), args=(target, cell, response), tolerances={"xrtol": 1e-13, "fatol": 1e-14})
    # With no change of sign, rounding has put the target at one end.
    return np.where(found.status == -1, np.where(found.f_bracket[0] > 0, low, high), found.x)


def moments_before(log_cdf: LogFunction, start: Array, scale: Array, end: float) -> tuple[Array, Array]:
    """The mean and variance [response, cell] of times between `start` and `end`, mostly within a few `scale`."""
    from scipy.integrate import cubature

    response, cell = np.indices(start.shape)
    span = np.log1p((end - start) / scale)

    def integrand(u: Array) -> Array:
        waited = scale * np.expm1(u[:, :, None] * span)
        at = (np.broadcast_to(part, waited.shape).flatten() for part in (start + waited, cell, response))
        beyond = -np.expm1(log_cdf(*at)).reshape(waited.shape)
        weighted = np.where(beyond > 1e-11, beyond, 0) * (waited / scale + 1) * span
        return np.stack([weighted, 2 * weighted * waited / scale], axis=1)

    first, second = cubature(integrand, [0.0], [1.0], rtol=1e-8, atol=1e-10, max_subdivisions=2000).estimate
    return start + first * scale, np.maximum(second - first**2, 0) * scale**2
