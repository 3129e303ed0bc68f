"""Figure 7.8: 360 lists of 27 colours, simulated list by list. Colours and parameters are illustrative."""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import colour_lists


def main(out: Path = Path("ebrw-figures")):
    colours = colour_lists.colour_grid()
    lists = colour_lists.random_lists(colours, each=45)
    by_lag = {"strength": [1, 0.6, 0.45, 0.4], "sensitivity": [3.2, 2.2, 1.8, 1.6]}
    walk = {"threshold": 3, "step_time": 1, "time_scale": 0.025, "residual": 0.35, "residual_sd": 0.05}
    model = ebrw.Recognition(colours, **by_lag, primacy=1.15, criterion=0.3, criterion_slope=0.04, **walk)
    numbers = colour_lists.compute(model, lists, repeats=60)
    for plate in colour_lists.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
