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
    """The columns `by`, for the rows of all the parts in turn."""
    names = [] if by is None else [by] if isinstance(by, str) else list(by)
    columns = {name: pd.concat([part.column(name) for part in parts], ignore_index=True) for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(sum(len(part.table) for part in parts)))


def stimulus_keys(parts: list[Part]) -> pd.DataFrame:
    """Keys that give each distinct probe of each part its own group."""
    frames = [pd.DataFrame({"part": at, "stimulus": part.stimulus()}) for at, part in enumerate(parts)]
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True)
class _Batch:
    """Member i stands for `count[i]` rows, and its response r is booked to `slot[r, i]`."""

    distribution: Distribution
    count: Array
    slot: Array


class Comparison:
    """Rows grouped by `keys`. Results are arrays [..., group, outcome].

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
        self.size = np.bincount(group)
        self.shape = len(self.size), len(self.outcomes)
        self.simulated = any(is_simulated(part.trials) for part in parts)
        self.has_trials = parts[0].trials is not None
        self._batches: list[_Batch] = []
        slots, times = [np.empty(0, np.int64)], [np.empty(0)]
        for part, rows in zip(
            parts, np.split(group, np.cumsum([len(p.table) for p in parts[:-1]], dtype=int)), strict=True
        ):
            labels = part.model.responses
            if correct is None:
                answer, outcome = np.zeros_like(rows), np.array([[responses.index(label)] for label in labels])
            else:
                answer, outcome = (
                    find_labels(part.column(correct), labels, "correct response"),
                    1 - np.eye(len(labels), dtype=int),
                )
            members = pd.DataFrame({"cell": part.cell, "group": rows, "answer": answer}).value_counts(sort=False)
            cell, member_group, member_answer = members.index.to_frame().to_numpy().T
            distribution, order = part.distribution(cell)
            slot = member_group * self.shape[1] + outcome[:, member_answer]
            self._batches.append(_Batch(distribution, members.to_numpy()[order], slot[:, order]))
            if self.has_trials:
                response, rt = part.observed()
                slots.append((rows * self.shape[1] + outcome[response, answer])[response >= 0])
                times.append(rt[response >= 0])
        self._slot, self.rt = np.concatenate(slots), np.concatenate(times)
        self.timed = all(batch.distribution.timed for batch in self._batches)

    def need_times(self) -> None:
        if not self.timed:
            raise UnavailableError(NO_TIMES)
        if np.isnan(self.rt).any():
            raise UnavailableError("This plot shows response times, but the trials have no `rt` column.")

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
                    values = getattr(batch.distribution, name)(flat[start : start + step, slot], response)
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
        return self._tally(self._slot)

    def observed_times(self) -> Iterator[tuple[int, int, Array]]:
        """Group, outcome and its sorted RTs, which may be none."""
        ordered = self.rt[np.lexsort((self.rt, self._slot))]
        for slot, times in enumerate(np.split(ordered, np.cumsum(self.counts)[:-1])):
            yield *divmod(slot, self.shape[1]), times

    def means(self, measure: str, outcome: int | None) -> pd.DataFrame:
        """A row per group: predicted, observed and the latter's standard error, NaN where there are no data.

        `measure` is "probability", of the outcome, or "mean_rt", given the outcome or (None) given any.
        """
        chosen = slice(None) if outcome is None else slice(outcome, outcome + 1)

        def total(table: Array) -> pd.Series:
            return pd.Series(table[:, chosen].sum(axis=1), dtype=float)

        if measure == "probability":
            predicted, observed = (
                total(self.probability),
                total(self.counts) / (self.size if self.has_trials else np.nan),
            )
            variance = observed * (1 - observed) / self.size
        else:
            self.need_times()
            count, predicted = total(self.counts), total(self.time_share) / total(self.probability)
            observed = total(self._tally(self._slot, self.rt)) / count
            deviation = self.rt - observed.to_numpy()[self._slot // self.shape[1]]
            variance = total(self._tally(self._slot, deviation**2)) / (count * (count - 1)).where(count > 1)
        return pd.DataFrame({"predicted": predicted, "observed": observed, "error": np.sqrt(variance)})
