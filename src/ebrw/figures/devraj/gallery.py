"""Every figure of the study, in order."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ebrw import datasets
from ebrw.figures.devraj import environments, forgetting, replication
from ebrw.figures.devraj.draw_environments import draw_need_odds, draw_sequences
from ebrw.figures.devraj.draw_forgetting import draw_comparison, draw_rts
from ebrw.figures.devraj.draw_replication import draw_accuracy, draw_segment_fits, draw_trial_errors
from ebrw.figures.plate import Plate


def _environments(lists: pd.DataFrame, simulated: bool) -> Iterator[Plate]:
    yield draw_need_odds(environments.recency_functions(lists), simulated=simulated)
    yield draw_sequences(environments.sequence_structure(lists), simulated=simulated)


def plates(folder: str | Path | None = None, download: bool = False) -> Iterator[Plate]:
    """The figures, quickest first, from the data that `ebrw.datasets.devraj2021` finds.

    With no data it yields Figures 1 and 2 from generated lists, and then raises `DataNotFoundError`.
    """
    try:
        trials = datasets.devraj2021(folder, download=download)
    except datasets.DataNotFoundError:
        yield from _environments(environments.generated_lists(), simulated=True)
        raise
    yield from _environments(trials, simulated=False)
    yield draw_accuracy(replication.accuracy(trials))
    yield draw_segment_fits(replication.segment_fits(trials))
    yield draw_trial_errors(replication.trial_errors(trials))
    fits = forgetting.fit_memories(trials)
    yield draw_comparison(forgetting.cross_validate(fits))
    yield draw_rts(forgetting.predicted_rts(fits[forgetting.DECAYING]))
