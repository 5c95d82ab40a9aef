"""Numbers as a reader wants them."""

import math
from dataclasses import dataclass
from typing import Any

import xarray as xr

from ...storage.messages import show
from ..statistics.attributes import attributes_of

_MOST_DECIMALS = 5


def three_digits(value: float) -> str:
    """Write a number with three significant digits, or with all of its whole ones. NaN is empty.

    >>> three_digits(0.12345), three_digits(-12.345), three_digits(1234.5), three_digits(math.nan)
    ('0.123', '-12.3', '1,234', '')
    """
    if not math.isfinite(value):
        return ""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:z,.{min(_MOST_DECIMALS, max(0, decimals))}f}"


def three_decimals(value: float) -> str:
    """Write a number under 10 with three decimals, so that a column lines up, and any other with three digits.

    >>> three_decimals(0.05), three_decimals(115.2)
    ('0.050', '115')
    """
    return f"{value:.3f}" if abs(value) < 10 else three_digits(value)


def share(value: float) -> str:
    """Write a fraction in percent, with a decimal only near 0 and 100.

    >>> share(0.02), share(0.224), share(0.9962)
    ('2%', '22%', '99.6%')
    """
    decimals = 1 if value < 0.0995 or value > 0.99 else 0
    return f"{100 * value:.{decimals}f}".removesuffix(".0") + "%"


def brief(value: Any) -> str:
    """Write a parameter's value short enough for an axis.

    >>> brief(1e6), brief(3e4), brief(2500.0), brief(1e-5), brief(None)
    ('1e6', '3e4', '2500', '1e-5', 'unset')
    """
    if value is None:
        return "unset"
    plain = show(value)
    if isinstance(value, str | bool) or not value:
        return plain
    digits, exponent = f"{value:.12e}".split("e")
    short = f"{float(digits):.12g}e{int(exponent)}"
    return short if len(short) + 1 < len(plain) or "e" in plain else plain


@dataclass(frozen=True)
class Scale:
    """How a score is shown: a fraction in percent, and anything else as it is."""

    name: str
    factor: float = 1
    unit: str = ""
    higher_is_better: bool = False

    @classmethod
    def of(cls, results: xr.Dataset) -> "Scale":
        """Make the scale of the results' objective."""
        about = attributes_of(results)
        factor, unit = (100, "%") if results[about.objective].attrs.get("units") == "fraction" else (1, "")
        return cls(about.objective.replace("_", " "), factor, unit, about.higher_is_better)

    @property
    def noun(self) -> str:
        """What sentences call the score."""
        return "score" if self.higher_is_better else "error"

    @property
    def behind(self) -> str:
        """Where worse values lie."""
        return "below" if self.higher_is_better else "above"

    @property
    def heading(self) -> str:
        """The heading of a column or an axis."""
        return f"{self.name} {self.unit}".strip()

    def best(self, values: Any) -> Any:
        """Pick the best value of a pandas column, or of each of its groups."""
        return values.max() if self.higher_is_better else values.min()

    def best_so_far(self, values: Any) -> Any:
        """Give each row of a pandas column the best value up to it."""
        return values.cummax() if self.higher_is_better else values.cummin()

    def number(self, value: float) -> str:
        """Write a value, without its unit."""
        return three_digits(self.factor * value)

    def span(self, low: float, high: float) -> str:
        """Write an interval, or "" where there is none."""
        return f"{self.number(low)} to {self.number(high)}" if math.isfinite(low) else ""
