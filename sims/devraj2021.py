"""Devraj, Zhang & Griffiths (2021): the paper's figures and statistics, then a model whose exemplars fade."""

import argparse
from pathlib import Path

import pandas as pd

import ebrw
from ebrw.data.output import write_csv
from ebrw.figures import devraj


def report(table, path):
    write_csv(table, path)
    print(table.to_string(index=False, float_format="{:.2f}".format, na_rep=""), end="\n\n", flush=True)


def replicate(trials, out, workers):
    devraj.draw_need_odds(devraj.recency_functions(trials)).save(out)
    devraj.draw_sequences(devraj.sequence_structure(trials)).save(out)
    correct = devraj.accuracy(trials)
    sse = devraj.segment_fits(trials, workers=workers)
    mse = devraj.trial_errors(trials, workers=workers)
    for plate in devraj.draw_accuracy(correct), devraj.draw_segment_fits(sse), devraj.draw_trial_errors(mse):
        plate.save(out)
    for memory, file in ("with_current_trial", "fits.csv"), ("earlier_trials", "fits_earlier_trials.csv"):
        write_csv(pd.concat([mse[mse["memory"] == memory].drop(columns="memory"), sse]), out / file)
    report(devraj.statistics(correct, sse, mse), out / "statistics.csv")


def extend(trials, out, workers):
    fits = devraj.fit_memories(trials, workers=workers)
    scores = devraj.cross_validate(fits, workers=workers)
    devraj.draw_comparison(scores).save(out)
    devraj.draw_rts(devraj.predicted_rts(fits["decaying"])).save(out)
    report(devraj.comparison_summary(scores), out / "comparison.csv")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the authors' files; by default, the cache")
    parser.add_argument("--download", action="store_true", help="fetch the data if they are not there")
    parser.add_argument("--out", type=Path, default=Path("ebrw-devraj2021"), help="folder for figures and tables")
    parser.add_argument("--people", type=int, default=60, help="use only the first so many of each condition")
    parser.add_argument("--paper-only", action="store_true", help="skip the decaying model, which takes minutes")
    parser.add_argument("--workers", type=int, help="processes to fit with; by default, one per core")
    options = parser.parse_args(arguments)
    if not 2 <= options.people <= 60:
        parser.error(f"--people must be from 2 to 60, not {options.people}")
    try:
        trials = ebrw.datasets.devraj2021(options.data, download=options.download)
        trials = trials[trials.groupby("condition")["participant"].rank(method="dense") <= options.people]
        print(f"{options.people} of the paper's 60 people in each condition\n")
        replicate(trials, options.out, options.workers)
        if not options.paper_only:
            extend(trials, options.out, options.workers)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"Wrote the figures and tables to {options.out}")


if __name__ == "__main__":
    main()
