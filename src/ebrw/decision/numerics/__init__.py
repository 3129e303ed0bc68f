"""The numerical machinery of the rules. Nothing here knows a rule or its parameters."""

# Stands in for the log of zero where a limit is wanted: its exponential is exactly 0.
LOG_ZERO = -800.0
