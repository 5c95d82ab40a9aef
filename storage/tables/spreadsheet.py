"""Tables as CSV that a spreadsheet can open safely."""

from typing import Any

import pandas as pd


def _as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name such as `=1+1` as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_csv(table: pd.DataFrame) -> str:
    safe = pd.DataFrame(
        {_as_text(name): pd.Series(map(_as_text, column), dtype=object) for name, column in table.items()}
    )
    return safe.to_csv(index=False, lineterminator="\n")
