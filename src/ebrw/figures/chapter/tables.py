"""A figure's numbers as one table, whose `part` column says what each row is."""

import pandas as pd


def stack(**parts: pd.DataFrame) -> pd.DataFrame:
    # Whole numbers would otherwise turn into floats beside the other parts' empty cells.
    kept = {name: rows.astype(dict.fromkeys(rows.select_dtypes("integer"), "Int64")) for name, rows in parts.items()}
    return pd.concat(kept, names=["part"]).reset_index("part").reset_index(drop=True)


def part(numbers: pd.DataFrame, name: str) -> pd.DataFrame:
    return numbers[numbers["part"] == name].dropna(axis=1, how="all")


def source_of(table: pd.DataFrame) -> str:
    """What a figure says of its data: the table's own `attrs["source"]`, or else whether it was simulated."""
    return table.attrs.get("source", "Simulated observer" if table.attrs.get("simulated") else "Observed data")


def is_simulated(source: str) -> bool:
    return source.startswith("Simulated")
