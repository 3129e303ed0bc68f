"""Elementary functions and memory access on lanes."""

import mpmath
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from ebrw.kernels.simd import maths
from ebrw.kernels.simd.compile import kernel
from ebrw.kernels.simd.lanes import WIDTH
from ebrw.kernels.simd.memory import gather, load, store
from ebrw.kernels.simd.stirling import log_poisson_peaks

EPSILON = np.finfo(float).eps
LOG, EXP, ROTATION, COMPLEX_LOG, COMPLEX_SQRT, GATHER = range(6)


@kernel
def _apply(which, x, y, out):
    for at in range(0, len(x), WIDTH):
        a, b = load(x, at), load(y, at)
        if which == LOG:
            a = maths.log(a)
        elif which == EXP:
            a = maths.exp(a)
        elif which == ROTATION:
            a, b = maths.rotation(a)
        elif which == COMPLEX_LOG:
            a, b = maths.complex_log((a, b))
        elif which == COMPLEX_SQRT:
            a, b = maths.complex_sqrt((a, b))
        else:
            a = gather(y, a)
        store(out[0], at, a)
        store(out[1], at, b)


def apply(which, z):
    z, out = np.asarray(z, complex), np.empty((2, len(z)))
    _apply(which, z.real.copy(), z.imag.copy(), out)
    return out[0] + 1j * out[1]


def test_log():
    x = np.concatenate([np.geomspace(1e-307, 1e308, 5001), np.linspace(0.5, 2, 5001), 1 + np.arange(-9, 9) * EPSILON])
    assert_allclose(apply(LOG, x), np.log(x), rtol=4 * EPSILON)


def test_exp():
    x = np.concatenate([np.linspace(-707.9, 709, 5001), np.linspace(-1, 1, 5001)])
    assert_allclose(apply(EXP, x), np.exp(x), rtol=4 * EPSILON)
    assert_array_equal(apply(EXP, [0, -709, -np.inf, np.nan]), [1, 0, 0, 0])


def test_rotation_loses_only_what_the_angle_has_lost():
    angle = np.concatenate([np.linspace(-7, 7, 5001), np.geomspace(1e-9, 1e6, 5001)])
    assert (np.abs(apply(ROTATION, angle) - np.exp(1j * angle)) < EPSILON * (4 + 2 * np.abs(angle))).all()


def test_complex_functions():
    z = np.outer(np.geomspace(1e-100, 1e100, 41), np.exp(1j * np.linspace(-3.14, 3.14, 201))).ravel()
    assert_allclose(apply(COMPLEX_LOG, z), np.log(z), rtol=4 * EPSILON, atol=2 * EPSILON)
    assert_allclose(apply(COMPLEX_SQRT, z) ** 2, z, rtol=6 * EPSILON)


def test_access_stops_at_the_end_of_an_array():
    for length in range(1, 2 * WIDTH + 2):
        memory, values = np.full(2 * length + WIDTH, -1.0), np.arange(length) + 10.0
        _apply(GATHER, np.arange(length) + 1.0, values, memory[: 2 * length].reshape(2, length))
        assert_array_equal(memory, [*values[1:], values[-1], *values, *[-1] * WIDTH])


def test_poisson_peaks():
    with mpmath.workdps(40):
        expected = [float(n * mpmath.log(n) - n - mpmath.loggamma(n + 1)) for n in range(1, 200)]
    assert_allclose(log_poisson_peaks(200), [0, *expected], rtol=0, atol=1e-13)
