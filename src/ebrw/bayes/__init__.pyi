from .diagnostics import SamplingWarning as SamplingWarning
from .diagnostics import diagnose as diagnose
from .likelihood import Likelihood as Likelihood
from .priors import Prior as Prior
from .sampler import sample as sample
