"""The cases of `ebrw validate` for the rivals and extensions of the exemplar walk."""

from collections.abc import Iterator

from ebrw import designs
from ebrw.models.gcm import GCM, GCMRecognition
from ebrw.models.prototype import PBRW, Prototype
from ebrw.validation.cases import DIMENSIONS, TIMING, Case
from ebrw.validation.subject import Subject


def rival_cases() -> Iterator[Case]:
    colours = designs.twelve_colours()
    stimuli, labels, probes = colours[DIMENSIONS], colours["category"], colours.loc[[2, 9, 12]]
    biased = GCM(stimuli, list("xyz" * 4), scaling=2.5, bias={"x": 0.5, "y": 0.3, "z": 0.2}, guessing=0.1)
    yield Case("gcm", "twelve colours", Subject.of(GCM(stimuli, labels), colours), 200_000)
    yield Case("gcm", "three categories, scaling, bias and guessing", Subject.of(biased, probes), 200_000)
    yield Case("gcm", "recognition", Subject.of(GCMRecognition(decay=1), designs.probe_recognition([3])), 200_000)
    yield Case("prototype", "twelve colours", Subject.of(Prototype(stimuli, labels, metric=1), colours), 200_000)
    yield Case("pbrw", "twelve colours", Subject.of(PBRW(stimuli, labels, sensitivity=0.8, **TIMING), probes))
