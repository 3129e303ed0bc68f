"""The step past the paper: which memory predicts best, and the RTs that follow."""

import numpy as np
import pandas as pd

from ebrw.figures.devraj.design import CONDITIONS
from ebrw.figures.devraj.forgetting import DECAYING, TIMING, rt_curves
from ebrw.figures.plate import Plate
from ebrw.plot import style

_MODELS = {
    "prototype": "Static prototypes*",
    "exemplar": "Static exemplars*",
    "stored once": "Each word stored once",
    "accumulating": "Every showing stored",
    DECAYING: "Every showing, decaying",
}
_KNOWLEDGE = (
    "Dots are people; diamonds are means ± SE. *Knows the prototypes, or all 14 labelled words, from the first trial.\n"
    "The other models know earlier trials only. All are scored on the same held-out trials."
)


def draw_comparison(scores: pd.DataFrame) -> Plate:
    """Each model's held-out log likelihood, and the fitted decays, from `cross_validate`."""
    with style.style():
        figure, axes = style.figure(2, 2, height=4.5, sharey="row", height_ratios=[2.3, 1])
        edges = np.histogram_bin_edges(scores["decay"].dropna(), 24, (0, max(scores["decay"].max(), 1)))
        for index, (condition, own) in enumerate(scores.groupby("condition")):
            (gains, decays), colour = axes[:, index], style.COLOURS[index]
            gains.axvline(0, color=style.GREY, linewidth=0.6)
            for row, model in enumerate(_MODELS):
                gain = own.loc[own["model"] == model, "gain"]
                gains.plot(gain, row + np.linspace(-0.28, 0.28, len(gain)), ".", color=colour, alpha=0.5, markersize=3)
                gains.errorbar(gain.mean(), row, xerr=gain.sem(), color="black", marker="D", ms=2, capsize=4, lw=0.8)
            gains.set(
                title=f"{CONDITIONS[condition]}, n = {own['participant'].nunique()}",
                xlabel="Held-out log likelihood, less that of\nstatic exemplars (nats per person)",
                ylim=(len(_MODELS) - 0.5, -0.5),
            )
            gains.set_yticks(range(len(_MODELS)), list(_MODELS.values()))
            decays.hist(own["decay"].dropna(), edges, color=colour, edgecolor="white")
            decays.set_xlabel("Fitted decay (exponent of lag)")
        axes[0, 1].sharex(axes[0, 0])
        axes[0, 0].set_xlim(scores["gain"].min() - 10, scores["gain"].max() + 10)
        axes[1, 0].set_ylabel("People")
        figure.supxlabel(_KNOWLEDGE, fontsize=7, color=style.GREY)
        style.label_panels(axes, "abcd")
    return Plate("devraj_forgetting", figure, scores)


def draw_rts(rts: pd.DataFrame) -> Plate:
    """The RTs that the decaying memories predict, from `predicted_rts`."""
    curves = rt_curves(rts)
    with style.style():
        figure, axes = style.figure(2, 2, height=4.9, sharex="col", sharey="row")
        for (by_segment, by_lag), (threshold, rows) in zip(axes, curves.groupby("threshold"), strict=True):
            for ax, by in (by_segment, "segment"), (by_lag, "lag"):
                for index, (condition, own) in enumerate(rows[rows["by"] == by].groupby("condition")):
                    look = style.series(index)
                    ax.plot(own["level"], own["median"], **look, label=CONDITIONS[condition])
                    ax.fill_between(own["level"], own["lower"], own["upper"], color=look["color"], alpha=0.12, lw=0)
                    # The edges tell the two bands apart in grey.
                    ax.plot(own["level"], own[["lower", "upper"]], **look | {"marker": "", "linewidth": 0.4})
                ax.set_title(f"Threshold {threshold}" + ", which gives the fitted choices" * (threshold == 1))
            by_segment.set_ylabel("Predicted mean RT (s)")
        segments, lags = (curves.loc[curves["by"] == by, "level"].astype(int).unique() for by in ("segment", "lag"))
        by_segment.set(xlabel="Trial segment", xticks=segments)
        by_lag.set(xscale="log", xlabel="Trials since the word's last showing (start of bin)")
        by_lag.set_xticks(lags, lags)
        by_lag.minorticks_off()
        axes[0, 0].legend(loc="upper left")
        timing = "residual {residual:g} s, time scale {time_scale:g} s, step time {step_time:g}".format(**TIMING)
        note = f"Illustrative thresholds and times: {timing}. No RTs were recorded.\nMedians and quartiles over people."
        figure.supxlabel(note, fontsize=7, color=style.GREY)
        style.label_panels(axes, "abcd")
        style.mark_simulated(figure, "Model predictions")
    return Plate("devraj_predicted_rts", figure, curves)
