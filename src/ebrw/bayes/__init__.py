"""Bayesian inference with PyMC: the likelihood as a PyTensor operation, and hierarchical models in one call."""

from importlib.util import find_spec

import lazy_loader

if not all(map(find_spec, ("pymc", "arviz"))):
    raise ImportError('ebrw.bayes needs PyMC and ArviZ: pip install "ebrw[bayes]"')

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
