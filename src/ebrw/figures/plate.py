"""A finished figure, with its numbers."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ebrw.data.output import write_csv
from ebrw.plot.style import save


@dataclass(frozen=True)
class Plate:
    name: str
    figure: Figure
    numbers: pd.DataFrame

    def save(self, folder: str | PathLike[str]) -> None:
        """Write NAME.png, NAME.pdf and NAME.csv."""
        for suffix in "png", "pdf":
            save(self.figure, Path(folder, f"{self.name}.{suffix}"))
        write_csv(self.numbers, Path(folder, f"{self.name}.csv"))
