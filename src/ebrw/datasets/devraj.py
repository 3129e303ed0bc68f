"""Category learning in uniform and power-law environments (Devraj, Zhang & Griffiths, 2021)."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ebrw.data.sequences import trial_segments
from ebrw.datasets.source import Source

if TYPE_CHECKING:
    import pandas as pd

SOURCE = Source("devraj2021", "arjundevraj/rational-categorization", "1cc947ae0a476b16439d7bacd8dc6f837549b715")
_PROTOTYPE_WORDS = ("gafuzi", "wysero")
# The paper's Methods: a prototype, five neighbours and an exception in each category.
_CATEGORIES = (
    "000000 100000 010000 001000 000010 000001 111101",
    "111111 011111 101111 110111 111011 111110 000100",
)
_EXCEPTIONS = 2


def devraj2021_stimuli() -> pd.DataFrame:
    """The 14 words, with their category and features ``d1`` to ``d6``. The design needs no data files."""
    import pandas as pd

    rows = [
        {
            "category": category,
            "word": "".join(_PROTOTYPE_WORDS[int(bit)][place] for place, bit in enumerate(code)),
            **{f"d{place}": int(bit) for place, bit in enumerate(code, 1)},
        }
        for category, codes in enumerate(_CATEGORIES, 1)
        for code in codes.split()
    ]
    table = pd.DataFrame(rows).reset_index(names="stimulus")
    table.insert(0, "exceptions", _EXCEPTIONS)
    return table


def devraj2021(folder: str | Path | None = None, *, download: bool = False) -> pd.DataFrame:
    """All 616 trials of 120 people, from ``folder`` or the cache; fetched only if ``download``.

    ``category`` and ``response`` are 1 or 2, and ``segment`` is the authors' own allocation.
    """
    import pandas as pd

    root = SOURCE.locate(folder, download)
    people = np.loadtxt(root / "data/experiment1_data.csv", delimiter=",", dtype=np.int64, ndmin=2)
    lists, responses = people[:, 0], people[:, 1:]
    shown = [np.loadtxt(root / f"stimuli/stim_list_{number}.csv", dtype=np.int64) for number in lists]
    stimulus = np.concatenate([sequence[: responses.shape[1]] for sequence in shown])
    category = devraj2021_stimuli().category.to_numpy()[stimulus]
    person, trial = np.indices(responses.shape).reshape(2, -1)
    trials = pd.DataFrame(
        {
            "participant": person + 1,
            "sequence_id": lists[person],
            "condition": np.where(lists[person] % 2, "experimental", "control"),
            "exceptions": _EXCEPTIONS,
            "excluded": 0,
            "trial": trial + 1,
            "stimulus": stimulus,
            "category": category,
            "response": responses.ravel(),
            "correct": (responses.ravel() == category).astype(int),
        }
    )
    draws = np.loadtxt(Path(__file__).with_name("devraj2021_leftovers.txt"), dtype=np.int64)
    by_list = {row[0]: row[1:] for row in draws}
    # Control lists show each stimulus 44 times, which leaves nothing over: any draws would do.
    leftovers = [by_list[number] if number % 2 else np.ones(10, dtype=np.int64) for number in lists]
    return trial_segments(trials, leftovers=leftovers)
