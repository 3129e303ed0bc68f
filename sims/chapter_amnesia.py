"""Box 2: lower sensitivity hurts recognition more than categorization. Items and parameters are illustrative."""

from pathlib import Path

import numpy as np
import typer

import ebrw
from ebrw.figures.chapter import amnesia


def main(out: Path = Path("ebrw-figures")):
    items = amnesia.distortions(each=10, dimensions=9, spread=0.6)
    studied = items[items["studied"]].drop(columns="studied")
    categorization = ebrw.EBRW(studied.drop(columns="category"), studied["category"], threshold=4)
    recognition = ebrw.Recognition(studied=studied.drop(columns="category"), threshold=4)
    numbers = amnesia.compute(categorization, recognition, items, sensitivities=np.geomspace(0.5, 8, 17))
    for plate in amnesia.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
