"""Two simulated groups: a difference in sensitivity is recovered, and none is found where there is none.

The script exits with 1 if an interval misses the truth, if the real difference is not told from zero, or if
R-hat is not under 1.01. A 95% interval misses one time in twenty, so some seeds must fail.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ebrw
from ebrw import bayes
from ebrw.plot import style

NAME = "bayes_groups"
SAMPLING = {"draws": 1000, "tune": 400, "chains": 4, "cores": None, "seed": 0}
STIMULI = np.array([(x, y) for x in (0.0, 0.5, 1.0, 1.5) for y in (0.0, 0.5, 1.0)])
CATEGORIES = np.where(STIMULI @ [1, 0.5] > 1.1, "B", "A")
MODEL = ebrw.EBRW(STIMULI, CATEGORIES, threshold=3, step_time=0.2, residual=0.35, residual_sd=0.05, contaminant=0.01)
RATIOS = {"A real difference": 0.7, "No difference": 1.0}


def simulate(ratio, people, repeats, rng):
    """Trials of two groups of `people` each. The patients' median sensitivity is `ratio` times the controls'."""
    tables = []
    for participant, group in enumerate(np.repeat(["control", "patient"], people), 1):
        attention = rng.beta(14, 6)
        person = MODEL.replace(
            sensitivity=rng.lognormal(np.log(3 * (ratio if group == "patient" else 1)), 0.15),
            weights=[attention, 1 - attention],
            time_scale=rng.lognormal(np.log(0.1), 0.15),
            residual=rng.lognormal(np.log(0.35), 0.1),
        )
        tables.append(person.simulate(STIMULI, repeats, seed=rng).assign(participant=participant, group=group))
    return pd.concat(tables, ignore_index=True)


def draw(ratios):
    with style.style():
        figure, axes = style.figure(1, 2, sharex=True, sharey=True)
        for ax, (title, found) in zip(axes, ratios.items(), strict=True):
            ax.hist(found, 40, density=True, alpha=0.6, label="Posterior")
            ax.axvline(RATIOS[title], color=style.COLOURS[1], linestyle="--", label="Truth")
            ax.set(title=title, xlabel="Sensitivity, patients / controls")
            style.mark_simulated(ax)
        axes[0].set_ylabel("Density")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10, help="in each group")
    parser.add_argument("--repeats", type=int, default=30, help="of each of the 12 stimuli")
    for name, default in SAMPLING.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--out", type=Path, default=Path("figures"), help=f"folder for {NAME}.png")
    options = parser.parse_args(arguments)
    settings = {name: getattr(options, name) for name in SAMPLING}
    rng, ratios, passed = np.random.default_rng(options.seed), {}, True
    for title, truth in RATIOS.items():
        trials = simulate(truth, options.people, options.repeats, rng)
        data = bayes.sample(
            MODEL, trials, STIMULI, group="group", fixed="threshold", thin=10, progress=sys.stderr.isatty(), **settings
        )
        ratios[title] = np.exp(data["posterior"]["sensitivity_contrast"].values.ravel())
        low, median, high = np.quantile(ratios[title], [0.025, 0.5, 0.975])
        diagnosis = bayes.diagnose(data)
        print(f"{title} (simulated): true ratio {truth}, found {median:.3f}, 95% interval {low:.3f} to {high:.3f}.")
        print(diagnosis, flush=True)
        passed &= low < truth < high and (truth == 1 or high < 1) and diagnosis.r_hat < 1.01
    print(f"Wrote {style.save(draw(ratios), options.out / f'{NAME}.png')}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
