"""Cheap models for the tests of studies."""

import ebrw

COLOURS = ebrw.designs.twelve_colours()
STIMULI = COLOURS[["saturation", "brightness"]], COLOURS["category"]
GCM = ebrw.GCM(*STIMULI, sensitivity=1.2, weights=[0.6, 0.4])
PROTOTYPE = ebrw.Prototype(*STIMULI, sensitivity=0.9)
EBRW = ebrw.EBRW(*STIMULI, sensitivity=1.2, step_time=0.3, time_scale=0.08, residual=0.4)
# One free parameter, searched from one start.
QUICK = {"fixed": "weights", "effort": 0.1}


def standard_error(trials):
    """Of GCM's sensitivity, from the Fisher information of binomial counts spread evenly over the colours."""
    low, middle, high = (
        GCM.replace(sensitivity=1.2 + h).distribution(COLOURS).probability(0) for h in (-1e-4, 0, 1e-4)
    )
    return (trials / 12 * ((high - low) / 2e-4) ** 2 / (middle * (1 - middle))).sum() ** -0.5


def saved_pieces(folder):
    return sum(file.read_bytes().count(b"\n") for file in folder.glob("pieces-*.jsonl"))
