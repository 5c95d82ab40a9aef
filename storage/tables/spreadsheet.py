"""Tables as CSV that a spreadsheet can open safely."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def as_text(value: Any) -> Any:
    """Put an apostrophe before a name such as `=1+1`, which a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula and value not in ("+", "-") else value  # a lone sign is an allele, and inert


def to_csv(table: "pd.DataFrame | Mapping[str, Collection]") -> str:
    """Write a table as CSV in which no text can be taken for a formula."""
    import pandas as pd  # workers never need it

    safe = pd.DataFrame(
        {as_text(name): pd.Series(map(as_text, column), dtype=object) for name, column in table.items()}
    )
    return safe.to_csv(index=False, lineterminator="\n")
