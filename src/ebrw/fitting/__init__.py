"""Fitting models to data, and comparing the fits."""
