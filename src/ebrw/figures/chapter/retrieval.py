"""Figure 7.1: a probe activates exemplars, which race to be retrieved and so drive a walk."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import ebrw
from ebrw.figures.chapter.drawing import SIMULATED, category_look
from ebrw.figures.chapter.tables import part, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_7_1",)
PROBE = (3.8, 3.8)


def default_model(colours: pd.DataFrame) -> Model:
    return ebrw.EBRW(
        colours[["saturation", "brightness"]],
        colours["category"],
        sensitivity=1.5,
        threshold=4,
        step_time=0.5,
        time_scale=0.04,
    )


def compute(
    model: Model, colours: pd.DataFrame, probe: tuple[float, float], walks: int = 2, seed: int = 5
) -> pd.DataFrame:
    """The parts `probe`, `exemplar` (with its activation, Eq. 3), `threshold` and `step` (of `race` traces)."""
    racers = model.evidence.racers(model.evidence.prepare([probe]))
    if racers is None:
        raise ValueError(f"{model.name} has no exemplars that race.")
    activation = pd.Series(racers.rates(slice(None))[0], racers.names).groupby(level=0, sort=False).sum()
    upper, lower = np.broadcast_to(model.settings["threshold"], 2)
    return stack(
        probe=pd.DataFrame([probe], columns=["saturation", "brightness"]),
        exemplar=colours.assign(activation=activation).reset_index(),
        threshold=pd.DataFrame({"response": model.responses, "counter": [int(upper), -int(lower)]}),
        step=model.trace([probe], walks, seed=seed).drop(columns="probe"),
    )


def _draw_activations(ax: Axes, numbers: pd.DataFrame, looks: dict[str, dict]) -> None:
    exemplars = part(numbers, "exemplar")
    x, y = part(numbers, "probe")[["saturation", "brightness"]].iloc[0]
    exemplars = exemplars.assign(share=exemplars["activation"] / exemplars["activation"].max())
    for row in exemplars.to_dict("records"):
        place, look = (row["saturation"], row["brightness"]), looks[row["category"]]
        ax.plot([x, place[0]], [y, place[1]], color=look["color"], linewidth=0.2 + 3.5 * row["share"], alpha=0.4)
        ax.plot(*place, **look, markersize=3 + 8 * row["share"] ** 0.5)
        offset = (0, (7 + 4 * row["share"]) * (1 if place[1] >= y else -1))
        backing = {"color": "white", "pad": 0.3}
        text = f"{row['activation']:.2f}"
        ax.annotate(text, place, offset, textcoords="offset points", ha="center", va="center", size=6.5, bbox=backing)
    for name, look in looks.items():
        ax.plot([], [], **look, markersize=5, label=f"Category {style.plain(name)} exemplar")
    ax.plot(x, y, "*", color="black", markerfacecolor="white", markersize=12, label="Probe")
    ax.set(title="Activation of each exemplar", xlabel="Dimension 1 (scale units)", ylabel="Dimension 2 (scale units)")
    ax.set_aspect("equal")
    ax.margins(0.12)


def _draw_walks(ax: Axes, numbers: pd.DataFrame, looks: dict[str, dict]) -> None:
    steps, thresholds = part(numbers, "step"), part(numbers, "threshold")
    for at, (_, walk) in enumerate(steps.groupby("trial")):
        line = {"color": "black", "linewidth": 0.9, "linestyle": style.series(at)["linestyle"]}
        ax.step([0, *walk["time"]], [0, *walk["counter"]], where="post", label=f"Trial {at + 1}", **line)
    for response, counter in zip(thresholds["response"], thresholds["counter"], strict=True):
        retrieved, look = steps[steps["response"] == response], looks[response]
        ax.plot(retrieved["time"], retrieved["counter"], **look)
        ax.axhline(counter, color=look["color"], zorder=1)
        ax.annotate(f"Respond {style.plain(response)}", (0.02, counter), (0, 7 if counter > 0 else -8),
                    ("axes fraction", "data"), "offset points", va="center")  # fmt: skip
    ax.set(title="Each retrieval is one step", xlabel="Decision time (s)", ylabel="Counter (steps)", xlim=(0, None))
    ax.margins(y=0.12)
    ax.locator_params("y", integer=True)


def draw(numbers: pd.DataFrame) -> list[Plate]:
    looks = {name: category_look(at) for at, name in enumerate(part(numbers, "threshold")["response"])}
    with style.style():
        figure, axes = style.figure(1, 2, height=3.5, width_ratios=[1, 1.35])
        _draw_activations(axes[0], numbers, looks)
        _draw_walks(axes[1], numbers, looks)
        figure.legend(loc="outside lower center", ncols=6)
        style.label_panels(axes)
        style.mark_simulated(figure, SIMULATED)
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    colours = ebrw.designs.twelve_colours()
    return draw(compute(default_model(colours), colours, PROBE))
