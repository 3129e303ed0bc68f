"""Observed beside predicted, for groups of trials. Nothing here draws.

A group's prediction is the mixture of its trials' own predictions, each trial counting once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ebrw.decision.distribution import Distribution
from ebrw.decision.draws import NO_TIMES
from ebrw.evidence.points import find_labels
from ebrw.parameters import UnavailableError
from ebrw.plot.parts import Part, is_simulated, triples

Array = np.ndarray
By = str | Sequence[str] | None
_MOST_AT_ONCE = 2**21
_HALVINGS = 26


def parts_of(source: Any, trials: Any, probes: Any, conditions: dict[str, Any]) -> list[Part]:
    return [Part(*triple, conditions) for triple in triples(source, trials, probes)]


def keys_of(parts: list[Part], by: By) -> pd.DataFrame:
    """The columns `by`, for the observations of all the parts in turn."""
    names = [] if by is None else [by] if isinstance(by, str) else list(by)
    columns = {name: pd.concat([part.column(name) for part in parts], ignore_index=True) for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(sum(len(part.sample.row) for part in parts)))


def stimulus_keys(parts: list[Part]) -> pd.DataFrame:
    """Keys that give each distinct probe of each part its own group."""
    frames = [pd.DataFrame({"part": at, "stimulus": part.stimulus()}) for at, part in enumerate(parts)]
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True)
class _Batch:
    """Member i stands for `count[i]` trials, and its response r is booked to `slot[r, i]`."""

    distribution: Distribution
    count: Array
    slot: Array

    @classmethod
    def of(cls, part: Part, group: Array, answer: Array, outcome: Array, outcomes: int) -> _Batch:
        """`outcome[response, answer]` is what a response counts as, in a row with that correct answer."""
        members = pd.Series(part.sample.count).groupby([part.sample.cell, group, answer]).sum()
        cell, group, answer = members.index.to_frame().to_numpy().T
        distribution, place = part.distribution(cell)
        count = np.zeros(distribution.shape)
        slot = np.zeros((len(outcome), *distribution.shape), np.int64)
        count[place], slot[:, place] = members, group * outcomes + outcome[:, answer]
        return cls(distribution, count, slot)


class Comparison:
    """Observations grouped by `keys`. Results are arrays [..., group, outcome].

    The outcomes are the responses or, given the column of `correct` responses, "correct" and "error".
    A missed deadline is no outcome, but counts among its group's trials.
    """

    def __init__(self, parts: list[Part], keys: pd.DataFrame, correct: str | None = None) -> None:
        group = np.zeros(len(keys), np.int64)
        if keys.shape[1]:
            group = keys.groupby(list(keys), dropna=False, observed=True).ngroup().to_numpy()
        self.groups = keys.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)
        responses = list(dict.fromkeys(label for part in parts for label in part.model.responses))
        self.outcomes: list[Hashable] = responses if correct is None else ["correct", "error"]
        weight = np.concatenate([part.sample.count for part in parts])
        self.size = np.bincount(group, weight)
        self.shape = len(self.size), len(self.outcomes)
        self.simulated = any(is_simulated(part.trials) for part in parts)
        self.has_trials = parts[0].trials is not None
        self.has_choices = all(part.sample.has_choices for part in parts)
        self.has_times = all(
            part.model.rule.timed and (part.trials is None or part.sample.rt is not None) for part in parts
        )
        self._summarised, self._counted = bool((weight != 1).any()), all(part.counted for part in parts)
        self._batches: list[_Batch] = []
        slots, times = [], []
        ends = np.cumsum([len(part.sample.row) for part in parts])
        for part, own in zip(parts, np.split(group, ends[:-1]), strict=True):
            labels, sample = part.model.responses, part.sample
            answer = np.zeros_like(own)
            outcome = np.array([[responses.index(label)] for label in labels])
            if correct is not None:
                answer = find_labels(part.column(correct), labels, "correct response")
                outcome = 1 - np.eye(len(labels), dtype=np.int64)
            self._batches.append(_Batch.of(part, own, answer, outcome, self.shape[1]))
            # RTs without responses are booked to any outcome, since only their sum over outcomes is then used.
            seen = (sample.response >= 0) | (not sample.has_choices)
            slots.append(np.where(seen, own * self.shape[1] + outcome[sample.response, answer], -1))
            times.append(np.full(len(own), np.nan) if sample.rt is None else sample.rt)
        slot = np.concatenate(slots)
        self._slot, self._weight, self.rt = (values[slot >= 0] for values in (slot, weight, np.concatenate(times)))

    def _need_times(self) -> None:
        if not all(batch.distribution.timed for batch in self._batches):
            raise UnavailableError(NO_TIMES)
        if not self.has_times:
            raise UnavailableError("This plot shows response times, but the trials have no `rt` column.")

    def need_distributions(self) -> None:
        self._need_times()
        if self._summarised or not self.has_choices:
            raise UnavailableError("RT distributions need a row per trial with its response, not counts or means.")

    def _tally(self, slot: Array, weights: Array | None = None) -> Array:
        return np.bincount(slot, weights, self.shape[0] * self.shape[1]).reshape(self.shape)

    def _mix(self, value: Callable[[Distribution, int], Array]) -> Array:
        parts = (
            self._tally(slot, batch.count * value(batch.distribution, response))
            for batch in self._batches
            for response, slot in enumerate(batch.slot)
        )
        return sum(parts) / self.size[:, None]

    @cached_property
    def probability(self) -> Array:
        return self._mix(lambda distribution, response: distribution.probability(response))

    @cached_property
    def time_share(self) -> Array:
        """Probability times mean RT, which adds up over outcomes."""
        # Simulated predictions have no mean for a response that never came, and it then adds nothing.
        return self._mix(lambda rule, response: rule.probability(response) * np.nan_to_num(rule.mean_rt(response)))

    def curve(self, name: str, times: Array) -> Array:
        """The joint "pdf" or "cdf" at `times[time, group, outcome]`, whose last two axes may have length 1."""
        flat = np.broadcast_to(times, (len(times), *self.shape)).reshape(len(times), -1)
        total = np.zeros((len(times), *self.shape))
        for batch in self._batches:
            step = max(_MOST_AT_ONCE // len(batch.count), 1)
            for response, slot in enumerate(batch.slot):
                for start in range(0, len(times), step):
                    values = batch.distribution.curve(name, flat[start : start + step, slot], response)
                    total[start : start + step] += [self._tally(slot, row) for row in values * batch.count]
        return total / self.size[:, None]

    def quantiles(self, shares: Array) -> Array:
        """[share, group, outcome]: RT quantiles given the outcome; NaN where it cannot happen."""
        shares, possible = shares[:, None, None], self.probability > 1e-300
        mean = np.divide(self.time_share, self.probability, out=np.ones(self.shape), where=possible)
        # Markov's inequality brackets every quantile. One bisection serves all groups, each at its own times.
        high = mean / (1 - shares)
        low = np.zeros_like(high)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            early = self.curve("cdf", middle) < shares * self.probability
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return np.where(possible, (low + high) / 2, np.nan)

    @cached_property
    def counts(self) -> Array:
        return self._tally(self._slot, self._weight)

    def observed_times(self) -> Iterator[tuple[int, int, Array]]:
        """Group, outcome and its sorted RTs, which may be none."""
        ordered = self.rt[np.lexsort((self.rt, self._slot))]
        for slot, times in enumerate(np.split(ordered, np.cumsum(self._tally(self._slot))[:-1])):
            yield *divmod(slot, self.shape[1]), times

    def means(self, measure: str, outcome: int | None) -> pd.DataFrame:
        """A row per group: predicted, observed and the latter's standard error, NaN where there are no data.

        `measure` is "probability", of the outcome, or "mean_rt", given the outcome or (None) given any.
        """
        chosen = slice(None) if outcome is None else slice(outcome, outcome + 1)

        def total(table: Array) -> pd.Series:
            return pd.Series(table[:, chosen].sum(axis=1), dtype=float)

        if outcome is not None and not self.has_choices:
            raise UnavailableError("The trials have no `response` column, so only their overall mean RT can be shown.")
        if measure == "probability":
            predicted = total(self.probability)
            observed = total(self.counts) / (self.size if self.has_trials else np.nan)
            variance = observed * (1 - observed) / (self.size if self._counted else np.nan)
        else:
            self._need_times()
            count, predicted = total(self.counts), total(self.time_share) / total(self.probability)
            observed = total(self._tally(self._slot, self._weight * self.rt)) / count
            deviation = self.rt - observed.to_numpy()[self._slot // self.shape[1]]
            pairs = (count * (count - 1)).where((count > 1) & (not self._summarised))  # means hide their spread
            variance = total(self._tally(self._slot, deviation**2)) / pairs
        return pd.DataFrame({"predicted": predicted, "observed": observed, "error": np.sqrt(variance)})
