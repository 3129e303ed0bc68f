"""Probe recognition of short lists (Nosofsky, Little, Donkin & Fific, 2011; Donkin & Nosofsky, 2012)."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ebrw.datasets.source import Source

if TYPE_CHECKING:
    import pandas as pd

SOURCE = Source("donkin_nosofsky2012", "oberauer/BenchmarksWM", "a50e7a96220a3f588e2626654731ce8270acbd89")
_LAST_FAST_PARTICIPANT = 4


def donkin_nosofsky2012(folder: str | Path | None = None, *, download: bool = False) -> pd.DataFrame:
    """All 26,000 trials of seven people, from ``folder`` or the cache; fetched only if ``download``.

    ``lag`` is 1 for the latest item and NaN for new probes, ``key`` is 1 for "old", ``rt_s`` is in
    seconds, and ``use`` is the authors' inclusion flag.
    """
    import pandas as pd

    root = SOURCE.locate(folder, download)
    raw = pd.concat([_read(root / file) for file in SOURCE.checksums], ignore_index=True)
    # The source's "Lag" is really the serial position, with set size + 1 for a new probe.
    position = raw.Lag.where(raw.Lag <= raw.SetSize).astype(float)
    return pd.DataFrame(
        {
            "participant": raw.participant,
            "rate": np.where(raw.participant <= _LAST_FAST_PARTICIPANT, "fast", "slow"),
            "session": raw.session,
            "block": raw.Blk,
            "trial": raw.Trl,
            "set_size": raw.SetSize,
            "is_old": position.notna().astype(int),
            "serial_position": position,
            "lag": raw.SetSize - position + 1,
            "key": raw.keyIdx,
            "correct": raw.ACC,
            "rt_s": raw.RT,
            "use": raw.use,
        }
    )


def _read(path: Path) -> pd.DataFrame:
    import pandas as pd

    raw = pd.read_csv(path, sep=" ")
    # The first two headers differ from file to file, and `use` is 0/1 in some and TRUE/FALSE in others.
    return raw.iloc[:, 2:].assign(
        participant=raw.iloc[:, 0], session=pd.factorize(raw.iloc[:, 1])[0] + 1, use=raw.use.astype(int)
    )
