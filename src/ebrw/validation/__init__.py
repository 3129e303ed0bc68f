"""Evidence that simulation and formulas agree."""
