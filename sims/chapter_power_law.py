"""Figure 7.9: strength by lag, recovered from simulated 12-item lists. With --data, people's at lags 1-5 as well.

The observers' parameters are illustrative.
"""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import human, power_law


def main(out: Path = Path("ebrw-figures"), data: Path | None = None):
    walk = {"threshold": 3, "step_time": 3, "time_scale": 0.008, "residual": 0.3, "residual_sd": 0.04}
    observers = [
        ebrw.Recognition(decay=decay, strength=1 - asymptote, asymptote=asymptote, mismatch=0.01, criterion=0.2, **walk)
        for decay, asymptote in [(0.7, 0.05), (1.0, 0.1), (1.4, 0.15), (2.0, 0.2)]
    ]
    people = human.recognition_trials(data) if data else None
    numbers = power_law.compute(observers, ebrw.designs.probe_recognition([12]), people, n=400)
    for plate in power_law.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
