"""The seven people of Donkin and Nosofsky (2012) in one hierarchy, contrasting fast and slow study rates.

Forgetting is a pure power law. Two people hardly forget, which either a decay of zero or a large asymptote
would explain, so the data cannot determine both. The script exits with 1 unless every R-hat is under 1.01.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ebrw
from ebrw import bayes
from ebrw.plot import style

NAME = "bayes_donkin"
SAMPLING = {"draws": 1000, "tune": 400, "chains": 4, "cores": None, "seed": 0}
MODEL, FIXED = ebrw.Recognition(), {"asymptote": 0}


def load(folder):
    """The trials that the authors used, apart from those whose scoring contradicts the key pressed."""
    trials = ebrw.datasets.donkin_nosofsky2012(folder)
    trials = trials[(trials["use"] == 1) & (trials["correct"] == (trials["key"] == trials["is_old"]))]
    trials = trials.assign(response=np.where(trials["key"] == 1, "old", "new"), rt=trials["rt_s"])
    return trials[["participant", "rate", "set_size", "lag", "response", "rt"]].reset_index(drop=True)


def contrasts(data):
    """Slow minus fast, on the scale of each quantity's link."""
    links = data["constant_data"]["link"].to_series()
    ends = [np.quantile(data["posterior"][f"{name}_contrast"], [0.5, 0.025, 0.975]) for name in links.index]
    return pd.DataFrame(ends, links.index, ["slow - fast", "2.5%", "97.5%"]).assign(link=links)


def draw(trials, data):
    """Each person's mean RT by lag, beside the interval of the same mean in the posterior's simulations."""
    predicted = data["posterior_predictive"]["rt"]
    simulated = predicted.values.reshape(-1, predicted.sizes["trial"])
    trials = trials.iloc[predicted["trial"].values]
    with style.style():
        figure, axes = style.figure(2, 4, sharex=True, height=3.8)
        for ax, ((person, rate), own) in zip(
            axes.flat, trials.reset_index(drop=True).groupby(["participant", "rate"]), strict=False
        ):
            lags = own.groupby(own["lag"].fillna(6))
            ends = np.array([np.quantile(simulated[:, rows.index].mean(axis=1), [0.025, 0.975]) for _, rows in lags])
            means = lags["rt"].mean()
            ax.vlines(means.index, *1000 * ends.T, linewidth=5, alpha=0.5, label="Predicted, 95% interval")
            ax.plot(means.index, 1000 * means, "o", color=style.COLOURS[1], markersize=3, label="Observed")
            ax.set_title(f"Participant {person} ({rate})")
            ax.set_xticks(range(1, 7), [*"12345", "new"])
            ax.tick_params(labelbottom=True)
        axes.flat[-1].axis("off")
        axes.flat[-1].legend(*axes.flat[0].get_legend_handles_labels(), loc="center")
        figure.supxlabel("Lag")
        figure.supylabel("Mean RT (ms)")
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with donkin_nosofsky2012; by default the cache")
    for name, default in SAMPLING.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--out", type=Path, default=Path("figures"), help=f"folder for {NAME}.png")
    options = parser.parse_args(arguments)
    settings = {name: getattr(options, name) for name in SAMPLING}
    try:
        trials = load(options.data)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    data = bayes.sample(MODEL, trials, group="rate", fixed=FIXED, thin=10, progress=sys.stderr.isatty(), **settings)
    diagnosis = bayes.diagnose(data)
    print(f"{len(trials):,} trials. Thresholds:\n{data['posterior']['threshold'][0, 0].to_pandas().T}")
    print(contrasts(data).round(3).to_string(), diagnosis, sep="\n")
    print(f"Wrote {style.save(draw(trials, data), options.out / f'{NAME}.png')}")
    return 0 if diagnosis.r_hat < 1.01 else 1


if __name__ == "__main__":
    sys.exit(main())
