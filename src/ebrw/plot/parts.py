"""What a plot is given, a model or a fit, lined up row by row with its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ebrw.decision.distribution import Distribution
from ebrw.evidence.points import find_labels, is_table, plain_labels
from ebrw.labels import find_column, match_labels
from ebrw.models import tables
from ebrw.models.model import Model
from ebrw.models.observed import Cells, lay_out, optional_column, probe_labels, rows_of

Array = np.ndarray


def triples(source: Any, trials: Any, probes: Any) -> list[tuple[Model, Any, Any]]:
    """(model, trials, probes) for a model, or for each participant and condition of a fit."""
    if isinstance(source, Model):
        if trials is not None and optional_column(trials, "response") is None:
            raise ValueError("trials must be a DataFrame with a `response` column. For predictions alone, use probes=.")
        return [(source, trials, probes)]
    if not hasattr(source, "parts"):
        raise ValueError(f"A plot needs a model or a fit, not {type(source).__name__}.")
    if trials is None and probes is None:
        return list(source.parts)
    raise ValueError("A fit brings its own trials and probes. To plot other trials, pass its model.")


def is_simulated(trials: Any) -> bool:
    return trials is not None and bool(trials.attrs.get("simulated"))


@dataclass(frozen=True)
class Part:
    """One model with its rows: the trials, or else each probe under each of the `conditions`."""

    model: Model
    trials: Any
    probes: Any
    conditions: dict[str, Any]

    def __post_init__(self) -> None:
        if self.trials is None and self.probes is None:
            raise ValueError("Give trials to compare the model with, or probes= for its predictions alone.")
        if self.trials is not None and self.conditions:
            raise ValueError(
                f"Unexpected keyword {next(iter(self.conditions))!r}. With trials, conditions are columns of the table."
            )
        if not len(self.probes if self.trials is None else self.trials):
            raise ValueError("There are no trials or probes to plot.")

    @cached_property
    def _laid_out(self) -> tuple[Cells, pd.DataFrame]:
        if self.trials is not None:
            return Cells.of(self.model.evidence, self.trials, self.probes), self.trials
        design, names = lay_out(self.model.evidence, self.probes, self.conditions)
        return Cells(design, np.arange(len(names["probe"]))), pd.DataFrame(names)

    @property
    def cell(self) -> Array:
        return self._laid_out[0].cell

    @property
    def table(self) -> pd.DataFrame:
        return self._laid_out[1]

    def distribution(self, cells: Array) -> tuple[Distribution, Array]:
        """A batch that holds these cells, and where in `cells` each of its members is."""
        design = self._laid_out[0].design
        if self.model.evidence.sequential:  # its design is one history, whose rows cannot be picked out
            return self.model.distribution_of(design), np.argsort(cells)
        return self.model.distribution_of(rows_of(design, cells)), np.arange(len(cells))

    @cached_property
    def _probe_row(self) -> Array:
        count = len(next(iter(self.model.evidence.prepare(self.probes).values())))
        if self.trials is None:
            return np.repeat(np.arange(count), len(self.table) // count)
        labels = plain_labels(probe_labels(self.probes, count))
        return find_labels(self.table[find_column(self.table, "probe")], labels, "probe")

    def stimulus(self) -> Array:
        """A number per row, the same where the model is shown the same probe."""
        design = self.model.evidence.prepare(self.trials if self.probes is None else self.probes)
        frame = pd.DataFrame(np.hstack([values.reshape(len(values), -1) for values in design.values()]))
        code = frame.groupby(list(frame), dropna=False).ngroup().to_numpy()
        return code if self.probes is None else code[self._probe_row]

    def column(self, name: str) -> pd.Series:
        """A column of the trials or of their probes. Failing that, "trial" counts each participant's rows."""
        if (found := optional_column(self.table, name)) is not None:
            return found
        if is_table(self.probes) and (found := optional_column(self.probes, name)) is not None:
            return found.iloc[self._probe_row]
        if name != "trial":
            return self.table[find_column(self.table, name)]  # raises, with the nearest name
        person = optional_column(self.table, "participant")
        run = pd.Series(np.zeros(len(self.table)) if person is None else person.to_numpy())
        return run.groupby(run, dropna=False).cumcount() + 1

    def observed(self) -> tuple[Array, Array]:
        """Each trial's response index, -1 for a missed deadline, and its RT, NaN if the trials have none."""
        can_miss = self.model.settings.get("deadline", np.inf) < np.inf
        response = (match_labels if can_miss else find_labels)(
            self.column("response"), self.model.responses, "response"
        )
        rt = optional_column(self.trials, "rt")
        return response, np.full(len(response), np.nan) if rt is None else tables.seconds(rt, response)
