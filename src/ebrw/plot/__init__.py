"""Figures of models, data and fits, in one journal style."""
