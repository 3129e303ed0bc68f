"""Figure 7.5: counting races memory, over training and at transfer. Patterns and parameters are illustrative."""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import automaticity


def main(out: Path = Path("ebrw-figures")):
    patterns = automaticity.dot_patterns(each=5)
    points, numerosity = patterns.drop(columns="numerosity"), patterns["numerosity"]
    memory = {"sensitivity": 6, "threshold": 2, "step_time": 0.02, "time_scale": 2.5}
    model = ebrw.Automaticity(points, numerosity, practice="blocks", rule_time=0.3, residual=0.4, **memory)
    distortions = {"New": 1.5, "Low similarity": 0.35, "Moderate similarity": 0.2, "Old": 0.0}
    numbers = automaticity.compute(model, patterns, distortions, sessions=13)
    for plate in automaticity.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
