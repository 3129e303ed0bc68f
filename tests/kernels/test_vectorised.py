"""The hot loops compile to vector instructions."""

import platform
import re

import numba
import pytest

from ebrw import RandomWalk
from ebrw.kernels import engines, series, timing

# Arithmetic on doubles: several to an instruction, and one.
PATTERNS = {
    "x86_64": (r"\bv?(?:add|sub|mul|div|fn?m(?:add|sub)\d+)pd\b", r"\bv?(?:add|sub|mul|div|fn?m(?:add|sub)\d+)sd\b"),
    "aarch64": (r"\bf(?:add|sub|mul|div|mla|mls)\b.*\.2d", r"\bf(?:add|sub|mul|div|madd|msub)\s+d\d"),
}
PATTERNS |= {"AMD64": PATTERNS["x86_64"], "arm64": PATTERNS["aarch64"]}
pytestmark = pytest.mark.skipif(platform.machine() not in PATTERNS, reason="unknown instruction set")


def vector_share(function):
    """Of the arithmetic in a fresh compile, since cached code cannot be inspected."""
    options = {name: function.targetoptions[name] for name in ("nogil", "error_model")}
    fresh = numba.njit(function.signatures[0], **options)(function.py_func)
    code = fresh.inspect_asm(fresh.signatures[0])
    vector, scalar = (len(re.findall(pattern, code)) for pattern in PATTERNS[platform.machine()])
    return vector / (vector + scalar)


@pytest.mark.parametrize(
    "kernel", [engines.race, engines.walk_steps, engines.direct_steps, timing.time_steps, series.density_sums]
)
def test_most_arithmetic_is_on_vectors(kernel):
    walk = RandomWalk(3, 2)
    for engine in walk.engines:
        walk.logpdf(walk.sample(1, engine=engine).rt, 0)
    assert vector_share(kernel) > 0.5


def test_a_scalar_kernel_does_not_pass():
    RandomWalk(3, 2).summarize(1)
    assert vector_share(timing.tally) < 0.5
