"""The figures of the two papers, each computed from the models."""
