"""`ebrw predict`."""

from ebrw.cli.options import DesignFile, Seed, Source, TableOut, check_table, send_table


def predict(source: Source, design: DesignFile = None, out: TableOut = None, seed: Seed = 0) -> None:
    """Predict each response's probability and RT, as CSV."""
    from ebrw.project.experiment import Experiment

    experiment = Experiment.read(source, design)
    check_table(out, experiment.inputs)
    send_table(experiment.predict(seed), out, experiment.notes)
