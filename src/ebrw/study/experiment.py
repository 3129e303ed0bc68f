"""One simulated participant: which probes are shown, what a model responds, and the fit of a model to that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ebrw import __version__
from ebrw.evidence.points import is_table
from ebrw.fitting.result import Fit
from ebrw.fitting.setup import Setup
from ebrw.fitting.solve import solve
from ebrw.labels import column_key
from ebrw.models import per_trial
from ebrw.models.model import Model
from ebrw.models.observed import Cells, optional_column, probe_labels
from ebrw.parameters import NON_NEGATIVE
from ebrw.study.candidate import Candidate
from ebrw.study.tasks import MOST_TRIALS, task_seeds
from ebrw.threads import check_count

Array = np.ndarray


@dataclass(frozen=True)
class Experiment:
    """Probes with the `shares` of trials that they get or, with no shares, in the order shown."""

    probes: Any
    labels: Any
    shares: Array | None

    @classmethod
    def of(cls, candidates: Sequence[Candidate], probes: Any, frequencies: Any) -> Self:
        if is_table(probes) and (probes.index.nlevels > 1 or not probes.index.is_unique):
            probes = probes.reset_index(drop=True)
        count = len(next(iter(candidates[0].model.evidence.prepare(probes).values())))
        labels = probe_labels(probes, count)
        if any(candidate.model.evidence.sequential for candidate in candidates):
            if frequencies is not None:
                raise ValueError("With practice by trials, probes is the trial sequence, so it takes no frequencies.")
            return cls(probes, labels, None)
        if frequencies is None:
            frequencies = optional_column(probes, "probability")
        elif isinstance(frequencies, pd.Series) and is_table(probes) and set(frequencies.index) == set(labels):
            frequencies = frequencies[labels]
        shares = NON_NEGATIVE.check("frequencies", np.ones(count) if frequencies is None else frequencies)
        if shares.shape != (count,) or not shares.any():
            raise ValueError(f"frequencies must have a number for each of the {count} probes, and not only zeros.")
        return cls(probes, labels, shares / shares.sum())

    def sizes(self, trials: int | Iterable[int]) -> list[int]:
        """The trial counts of a study, checked and in order."""
        given: Any = trials if np.iterable(trials) else [trials]
        sizes = sorted({check_count("trials", size) for size in given})
        if not sizes:
            raise ValueError("trials must hold at least one number of trials.")
        most = MOST_TRIALS if self.shares is not None else min(MOST_TRIALS, len(self.labels))
        if sizes[-1] > most:
            why = "" if self.shares is not None else ", the length of the trial sequence given as probes"
            raise ValueError(f"trials may be at most {most:,}{why}, not {sizes[-1]:,}.")
        if self.shares is not None and sizes[0] < (shown := np.count_nonzero(self.shares)):
            raise ValueError(f"trials counts all of a participant's trials, so {shown} probes need at least {shown}.")
        return sizes

    def simulate(self, model: Model, trials: int, seed: int) -> pd.DataFrame:
        rows = np.arange(trials)
        if self.shares is not None:  # rounding the running total spreads the odd trials evenly
            counts = np.diff(np.round(np.cumsum(self.shares) * trials).astype(np.int64), prepend=0)
            rows = np.repeat(np.arange(len(counts)), counts)
        table = pd.DataFrame({"probe": self.labels[rows]})
        cells = Cells.of(model.evidence, table, self.probes)
        drawn = per_trial.simulated(model.distribution_of(cells.design), cells.cell, model.responses, seed)
        return table.assign(**drawn).set_axis(rows)

    def setup(self, candidate: Candidate, table: pd.DataFrame) -> Setup:
        """The fit to simulated trials, which get the columns of their probes that it varies or averages by."""
        plan = candidate.plan
        named = {*plan.vary.values(), *sum(plan.groups or (), candidate.model.evidence.conditions)}
        for name in sorted(named):
            if column_key(name) not in table and (column := optional_column(self.probes, name)) is not None:
                table = table.assign(**{name: column.to_numpy()[table.index]})
        return candidate.setup(table, self.probes)


@dataclass(frozen=True)
class Replication:
    """One task: `generator` gives a participant's trials, and `candidate` is fitted to them."""

    experiment: Experiment
    generator: Model
    candidate: Candidate
    trials: int
    number: int
    seed: int

    def setup(self) -> Setup:
        # The seed leaves out the candidate, so that all candidates meet the same trials.
        seed = task_seeds(self.seed, self.trials, self.number)[0]
        return self.experiment.setup(self.candidate, self.experiment.simulate(self.generator, self.trials, seed))

    def rehearse(self) -> Any:
        """The problem of a data set outside the study, so that a mistake is raised once and before any fit."""
        return replace(self, number=0).setup().groups[0].problem


def replicate(task: Replication) -> dict[str, Any]:
    """Simulate and fit. Parameter and model recovery both use this, so they share their saved pieces."""
    setup, seed = task.setup(), task_seeds(task.seed, task.trials, task.number)[1]
    problem: Any = setup.groups[0].problem
    solution = solve(problem, seed)
    summary = Fit(task.candidate.name, setup, ({},), (solution,), seed, __version__).summary
    return {"solution": solution.to_data(), "summary": summary.to_dict("records")[0]}
