"""All Numba code: arrays in, arrays out. A kernel calls only its own file and `simd`."""
