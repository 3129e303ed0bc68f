"""The compiler options of every kernel.

`fastmath` stays off: the kernels rely on infinities. They are serial and release the GIL, because
`parallel=True` aborts after a fork or under two Python threads.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import extending, njit

# Numba's cache watches only a kernel's own file, so its name carries a digest of what it inlines.
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


# For functions written as LLVM instructions. Their callers pass no typing context, which mypy cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, for calling from Python."""
    function.__qualname__ += f"_{_DIGEST:08x}"
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # nowhere to write a cache
        return njit(function, nogil=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Any:
    """Compile into each kernel that calls it. It counts no references, so it cannot allocate."""
    return extending.register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
