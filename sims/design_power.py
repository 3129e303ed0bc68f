"""How many trials of the probabilistic-feedback design (Fig. 7.6) tell EBRW from the boundary walk nine times in ten?

Everything is simulated. The design is schematic and EBRW's parameters are illustrative. The boundary walk gets the
parameters with which it best mimics that EBRW, so that the two have comparable speed and accuracy.
"""

import argparse
from pathlib import Path

import ebrw
from ebrw import study
from ebrw.plot import style

ILLUSTRATIVE = {
    "sensitivity": 2.0,
    "threshold": 3,
    "step_time": 0.3,
    "time_scale": 0.08,
    "residual": 0.35,
    "residual_sd": 0.05,
    "contaminant": 0.01,
}
TRIALS = (96, 192, 384, 768, 1536)
SHARE = 0.9


def rivals(design, seed):
    """EBRW, and the boundary walk that is fitted to many of its trials."""
    stimuli = design[["saturation", "brightness"]]
    exemplar = ebrw.EBRW(stimuli, design[["A", "B"]], **ILLUSTRATIVE)
    boundary = ebrw.BoundaryWalk(stimuli, design["category"], boundary=design.attrs["boundary"])
    mimic = ebrw.fit(boundary, exemplar.simulate(design, 1000, seed=seed), design, equal="threshold")
    print(f"{mimic}\n")
    return [exemplar, mimic.model.replace(contaminant_max=exemplar.contaminant_max)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for design_power.png and .csv")
    parser.add_argument("--replications", type=int, default=100, help="participants per model and trial count")
    parser.add_argument("--trials", type=int, nargs="+", default=TRIALS, help="trials per participant")
    parser.add_argument("--criterion", choices=["aic", "bic"], default="aic")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="the most processes to use")
    parser.add_argument("--checkpoint", type=Path, help="folder for finished fits, to resume or extend a run")
    options = vars(parser.parse_args(arguments))
    out, design = options.pop("out"), ebrw.designs.probabilistic_feedback()
    try:
        result = study.recover_models(rivals(design, options["seed"]), design, equal="threshold", **options)
        figure = result.plot()
        with style.style():
            figure.suptitle(f"{figure.get_suptitle()}: schematic Fig. 7.6 design, illustrative parameters")
        path = style.save(figure, out / "design_power.png")
        result.summary.round(4).to_csv(path.with_suffix(".csv"), index=False)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"{result}\n")
    if (needed := result.trials_needed(SHARE)) is None:
        print(f"None of these trial counts recovers both models in {SHARE:.0%} of simulated participants.")
    else:
        rows = result.summary.query("trials == @needed and generating == chosen")
        print(f"With these illustrative parameters, {needed} trials recover both models at least nine times in ten:")
        for row in rows.itertuples():
            print(f"  {row.generating}: {row.share:.0%} (95% limits {row.low:.0%} to {row.high:.0%})")
    print(f"Wrote {path} and its .csv")


if __name__ == "__main__":
    main()
