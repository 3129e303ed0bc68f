"""Logical-rule models: a walk per dimension, in one of five architectures."""

from collections.abc import Mapping
from typing import Any

from ebrw.decision.distribution import Distribution
from ebrw.decision.parallel import ParallelExhaustive, ParallelSelfTerminating
from ebrw.decision.serial import SerialExhaustive, SerialSelfTerminating
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.conditions import PooledConditions, RuleConditions
from ebrw.evidence.points import plain_labels
from ebrw.models.model import Model
from ebrw.models.named import keywords_of
from ebrw.parameters import unknown_name

ARCHITECTURES: dict[str, type[Distribution]] = {
    "serial-self-terminating": SerialSelfTerminating,
    "serial-exhaustive": SerialExhaustive,
    "parallel-self-terminating": ParallelSelfTerminating,
    "parallel-exhaustive": ParallelExhaustive,
    "coactive": RandomWalk,
}


@keywords_of(SerialSelfTerminating)
class LogicalRules(Model):
    """Give the first of `responses` if the stimulus is above the criterion on every dimension, else the second.

    `criteria` is a list, or `{column: criterion}` for probes in a DataFrame; `above=False` turns a condition
    round. `architecture` is "serial-self-terminating", "serial-exhaustive", "parallel-self-terminating",
    "parallel-exhaustive" or "coactive". Only the first has an `order`.
    """

    def __init__(
        self,
        criteria: Any,
        responses: Any = ("A", "B"),
        *,
        architecture: str = "serial-self-terminating",
        perceptual_sd: Any = 1.0,
        above: Any = True,
        **parameters: Any,
    ) -> None:
        if architecture not in ARCHITECTURES:
            raise unknown_name("architecture", architecture, ARCHITECTURES)
        named = isinstance(criteria, Mapping) or hasattr(criteria, "loc")
        columns = tuple(plain_labels(criteria.keys())) if named else None
        kind = PooledConditions if architecture == "coactive" else RuleConditions
        evidence = kind(responses, columns, criteria=criteria, perceptual_sd=perceptual_sd, above=above)
        super().__init__(evidence, ARCHITECTURES[architecture], **parameters)
