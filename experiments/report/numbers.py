"""Numbers as a reader wants them."""

import math
from dataclasses import dataclass
from typing import Any

import xarray as xr

from ...storage.messages import show
from ..statistics.racing import error_sign

# The headings of the scores that stand beside predictive ability or power in tables.
FURTHER_SCORES = {
    "training_fit": "fit",
    "slope": "slope",
    "top_overlap": "overlap",
    "markers_used": "markers",
    "false_positive_rate": "null p<0.05",
    "false_positives": "false finds",
    "inflation": "inflation",
    "effect_bias": "effect bias",
}


def three_digits(value: float) -> str:
    """
    >>> three_digits(0.12345), three_digits(-12.345), three_digits(1234.5), three_digits(math.nan)
    ('0.123', '-12.3', '1,234', '')
    """
    if not math.isfinite(value):
        return ""
    return f"{value:z,.{min(5, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0}f}"


def further_score(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 10 else three_digits(value)


def share(value: float) -> str:
    """
    >>> share(0.02), share(0.224), share(0.9962)
    ('2%', '22%', '99.6%')
    """
    return f"{100 * value:.{1 if value < 0.0995 or value > 0.99 else 0}f}".removesuffix(".0") + "%"


def brief(value: Any) -> str:
    """A parameter's value, short enough for an axis.

    >>> brief(1e6), brief(3e4), brief(2500.0), brief(1e-5), brief(None)
    ('1e6', '3e4', '2500', '1e-5', 'unset')
    """
    if value is None:
        return "unset"
    if isinstance(value, str | bool) or not value:
        return show(value)
    digits, exponent = f"{value:.12e}".split("e")
    short = f"{float(digits):.12g}e{int(exponent)}"
    return short if len(short) + 1 < len(show(value)) or "e" in show(value) else show(value)


@dataclass(frozen=True)
class Scale:
    """How the study's objective is shown: a fraction in percent, and anything else as it is."""

    name: str
    factor: float
    sign: str
    higher_is_better: bool = False

    @classmethod
    def of(cls, results: xr.Dataset) -> "Scale":
        objective = results.attrs["objective"]
        percent = results[objective].attrs.get("units") == "fraction"
        return cls(objective.replace("_", " "), 100 if percent else 1, "%" if percent else "", error_sign(results) < 0)

    @property
    def noun(self) -> str:
        return "score" if self.higher_is_better else "error"

    @property
    def behind(self) -> str:
        """Where worse values lie."""
        return "below" if self.higher_is_better else "above"

    def best(self, values: Any) -> Any:
        """Of a pandas column, or of each of its groups."""
        return values.max() if self.higher_is_better else values.min()

    def as_error(self, values: Any) -> Any:
        """Values of the objective such that the least is the best; and, applied again, back."""
        return -values if self.higher_is_better else values

    @property
    def heading(self) -> str:
        return f"{self.name} {self.sign}".strip()

    def number(self, value: float) -> str:
        return three_digits(self.factor * value)

    def span(self, low: float, high: float) -> str:
        return f"{self.number(low)} to {self.number(high)}" if math.isfinite(low) else ""
