"""Effective samples per second beside HSSM's analytic diffusion model, and the cost of the gradient.

Both samplers get the same trials of Donkin and Nosofsky (2012), PyMC's NUTS and the same settings. In both, every
parameter differs by participant and by study rate, and drift depends on lag, set size and primacy. Each clock runs
from the table to the draws, so ebrw's includes its maximum-likelihood starts. Install HSSM to compare with it.
"""

import argparse
import importlib
import sys
import time
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pytensor
import pytensor.tensor as pt
from harness import best_times, header, installed, report

from ebrw import bayes

sys.path.append(str(Path(__file__).parents[1] / "sims"))
donkin = importlib.import_module("bayes_donkin")


def gradient_cost(trials):
    """The operation's value and gradient, beside the same fast likelihood with no derivatives and no PyTensor."""
    from ebrw.fitting.setup import Setup
    from ebrw.fitting.solve import solve

    own = trials[trials["participant"] == 2]
    problem = Setup.of(donkin.MODEL, own, fixed=donkin.FIXED).groups[0].problem
    solution, x = solve(problem, 0, intervals=False), pt.vector()
    values = {slot.name: solution.values[0][slot.name] for slot in problem.slots if not slot.whole}
    likelihood = bayes.Likelihood(problem.model.with_values(solution.values[0]), own)
    total = likelihood(**{name: x[at] for at, name in enumerate(values)}).sum()
    both = pytensor.function([x], [total, pytensor.grad(total, x)])
    point = np.array(list(values.values()))
    ours, alone = best_times(lambda: both(point), lambda: problem.losses(np.array([solution.point])))
    report(f"gradient by {len(values)} parameters, {len(own):,} trials", "the likelihood alone", ours, alone)
    return f"The gradient costs {ours / alone:.2f} times the likelihood alone; the target is at most 3."


def with_ebrw(trials, settings):
    return bayes.sample(
        donkin.MODEL, trials, group="rate", fixed=donkin.FIXED, thin=settings["draws"], progress=False, **settings
    )


def with_hssm(trials, settings):
    import hssm

    old = trials["lag"].notna()
    table = trials[["participant", "rate", "rt"]].assign(
        response=np.where(trials["response"] == "old", 1.0, -1.0),
        old=old - 0.5,
        log_lag=np.log(trials["lag"].fillna(1)),
        first=(trials["lag"] == trials["set_size"]) * 1.0,
        length=trials["set_size"] - 3.0,
    )
    drift = "1 + old + log_lag + first + length"
    formulas = {"v": f"v ~ {drift} + rate + ({drift}|participant)"}
    formulas |= {name: f"{name} ~ 1 + rate + (1|participant)" for name in "azt"}
    model = hssm.HSSM(
        table,
        model="ddm",
        loglik_kind="analytical",
        include=[{"name": name, "formula": formula} for name, formula in formulas.items()],
        p_outlier=0.01,
        link_settings="log_logit",
        noncentered=False,  # the better form with hundreds of trials a person
    )
    return model.sample(
        sampler="pymc", random_seed=0, progressbar=False, idata_kwargs={"log_likelihood": False}, **settings
    )


def measure(name, sampler, trials, settings):
    """Seconds per effective sample of the worst and of the median parameter, and a line on convergence."""
    start = time.perf_counter()
    data = sampler(trials, settings)
    seconds, diagnosis, posterior = time.perf_counter() - start, bayes.diagnose(data), data["posterior"]
    names = [name for name in posterior.data_vars if name != "threshold"]
    median = np.median(np.concatenate([np.ravel(size) for size in az.ess(data, var_names=names).data_vars.values()]))
    rates = f"{diagnosis.effective / seconds:.3g} (worst) and {median / seconds:.3g} (median)"
    line = f"{name}: {rates} effective samples per second. {str(diagnosis).splitlines()[0]}"
    return seconds / diagnosis.effective, seconds / median, line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with donkin_nosofsky2012; by default the cache")
    parser.add_argument("--trials", type=int, default=200, help="drawn at random from each participant")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--tune", type=int, default=300)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bayes.SamplingWarning)  # the diagnoses are printed
    everything = donkin.load(options.data)
    trials = everything.groupby("participant").sample(options.trials, random_state=0).reset_index(drop=True)
    settings = {"draws": options.draws, "tune": options.tune, "chains": 2, "cores": options.cores, "target_accept": 0.9}
    header()
    notes = [gradient_cost(everything)]
    ours = measure("ebrw", with_ebrw, trials, settings)
    notes.append(ours[2])
    if installed("hssm"):
        theirs = measure("HSSM", with_hssm, trials, settings)
        notes.append(theirs[2])
        for at, which in enumerate(("worst", "median")):
            report(f"an effective sample, {which} parameter, {len(trials):,} trials", "HSSM", ours[at], theirs[at], 2)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
