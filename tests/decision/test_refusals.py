"""Bad input and oversized requests get an error that names the cause."""

import numpy as np
import pytest

from ebrw import Counters, RandomWalk, VaryingThreshold

WALK = RandomWalk([3, 1], 2)
REFUSALS = [
    ("rate_a.*nan at position 1", lambda: RandomWalk([1, np.nan], 1)),
    ("rate_b.*at least 0", lambda: RandomWalk(1, -1)),
    ("rate_a.*finite", lambda: RandomWalk(np.inf, 1)),
    ("rate_a must be numeric", lambda: RandomWalk("fast", 1)),
    ("position 1 are all zero", lambda: RandomWalk([1, 0], 0)),
    ("sum to more than", lambda: RandomWalk(1e308, 1e308)),
    ("mismatched shapes", lambda: RandomWalk([1, 2], [1, 2, 3])),
    ("rates needs 2", lambda: Counters([1])),
    ("threshold must be at least 1", lambda: RandomWalk(1, 1, threshold=0.9)),
    ("threshold.*at most 1000", lambda: RandomWalk(1, 1, threshold=(3, 1001))),
    ("each of the 2 responses", lambda: RandomWalk(1, 1, threshold=(1, 2, 3))),
    ("mapping only on a model", lambda: RandomWalk(1, 1, threshold={"a": 1})),
    ("whole values", lambda: VaryingThreshold([2, 2.5])),
    ("list of values", lambda: VaryingThreshold(3)),
    ("list of values", lambda: VaryingThreshold([])),
    ("sum to 1", lambda: VaryingThreshold([2, 3], [0.5, 0.6])),
    ("step_time", lambda: RandomWalk(1, 1, step_time=-1)),
    ("time_scale", lambda: RandomWalk(1, 1, time_scale=0)),
    ("time_scale", lambda: RandomWalk(1e200, 1, time_scale=1e-200).logpdf(1, 0)),
    ("time_scale", lambda: RandomWalk(1, 1, time_scale=1e200, step_time=1e200).logpdf(1, 0)),
    ("drift_sd", lambda: RandomWalk(1, 1, drift_sd=np.nan)),
    ("residual must be one number", lambda: RandomWalk(1, 1, residual=[1, 2])),
    ("residual_sd.*negative", lambda: RandomWalk(1, 1, residual=0.1, residual_sd=0.1, residual_shape="uniform")),
    ("residual_sd", lambda: RandomWalk(1, 1, residual_sd=0.1)),
    ("residual_sd", lambda: RandomWalk(1, 1, residual=1e-200, residual_sd=0.1)),
    ("Did you mean 'uniform'", lambda: RandomWalk(1, 1, residual_shape="unifrom")),
    ("contaminant", lambda: RandomWalk(1, 1, contaminant=1)),
    ("deadline", lambda: RandomWalk(1, 1, deadline=0)),
    ("rt must be a time.*nan at flat position 1", lambda: WALK.logpdf([1, np.nan], 0)),
    ("response.*0 to 1", lambda: WALK.logpdf(1, 2)),
    ("response.*0 to 1", lambda: WALK.probability(-1)),
    ("do not fit a batch", lambda: WALK.cdf([1, 2, 3], 0)),
    ("q must be", lambda: WALK.quantile(1.5, 0)),
    ("n must be", lambda: WALK.sample(-1)),
    ("n must be", lambda: WALK.sample(2.5)),
    ("seed must be", lambda: WALK.sample(1, seed=-1)),
    ("threads must be", lambda: WALK.sample(1, threads=0)),
    ("Did you mean 'direct'", lambda: WALK.sample(1, engine="drect")),
    ("bins must be", lambda: WALK.summarize(1, bins=0)),
    ("limit is", lambda: WALK.summarize(1, bins=10**12)),
    ("limit is 1,000,000,000 trials", lambda: WALK.sample(10**12)),
    ("hours.*limit is 24", lambda: WALK.summarize(10**16)),
    ("Traces are limited", lambda: WALK.trace(10**8)),
    ("limit is.*steps", lambda: RandomWalk(np.ones(99), 1, threshold=1000).sample(1, engine="direct")),
    ("race.*limit", lambda: Counters(np.ones(5000), threshold=1000).sample(1, engine="race")),
    ("steps.*limit", lambda: Counters(np.ones(5000), threshold=1000).sample(1, engine="steps")),
]


@pytest.mark.parametrize(("cause", "action"), REFUSALS)
def test_the_error_names_the_cause(cause, action):
    with pytest.raises(ValueError, match=cause):
        action()
