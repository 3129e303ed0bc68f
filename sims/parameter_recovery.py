"""Bias, error and interval coverage of the default fits of EBRW and Recognition, with one to several sessions' trials.

Everything is simulated, on schematic designs and with illustrative parameters.
"""

import argparse
from pathlib import Path

import ebrw
from ebrw import study
from ebrw.plot import style

TIMES = {"threshold": 3, "residual": 0.35, "residual_sd": 0.05, "contaminant": 0.01}
TRIALS = (600, 2400)


def studies():
    """Each model with its probes."""
    colours = ebrw.designs.twelve_colours()
    stimuli = colours[["saturation", "brightness"]], colours["category"]
    yield ebrw.EBRW(*stimuli, sensitivity=1.2, weights=[0.35, 0.65], step_time=0.3, time_scale=0.08, **TIMES), colours
    memory = {"mismatch": 0.05, "decay": 1.5, "asymptote": 0.6, "primacy": 1.2, "criterion": 0.4}
    recognition = ebrw.Recognition(**memory, criterion_slope=0.05, step_time=0.5, time_scale=0.03, **TIMES)
    yield recognition, ebrw.designs.probe_recognition()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for a PNG and a CSV per model")
    parser.add_argument("--replications", type=int, default=100, help="participants per model and trial count")
    parser.add_argument("--trials", type=int, nargs="+", default=TRIALS, help="trials per participant")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="the most processes to use")
    parser.add_argument("--checkpoint", type=Path, help="folder for finished fits, to resume or extend a run")
    options = vars(parser.parse_args(arguments))
    out = options.pop("out")
    for model, probes in studies():
        try:
            result = study.recover_parameters(model, probes, **options)
            figure = result.plot()
            with style.style():
                figure.suptitle(f"{figure.get_suptitle()}, illustrative parameters")
            path = style.save(figure, out / f"parameter_recovery_{model.name.lower()}.png")
            result.summary.to_csv(path.with_suffix(".csv"), index=False, float_format="%.4g")
        except (OSError, ValueError) as error:
            parser.error(str(error))
        print(f"{result}\n\nCoverage of 95% intervals across parameters:")
        print(result.summary.groupby("trials")["coverage"].agg(["min", "median", "max"]).round(2).to_string())
        print(f"Wrote {path} and its .csv\n")


if __name__ == "__main__":
    main()
