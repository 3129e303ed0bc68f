"""Model files: a model, its stimuli, how to read its data and how to fit it, as TOML data."""

from ebrw.project.model_file import ModelFile, read_model_file

__all__ = ["ModelFile", "read_model_file"]
