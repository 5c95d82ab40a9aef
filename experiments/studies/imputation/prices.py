"""What genotyping costs: the table `[prices]` of a campaign. docs/reference/prices.md describes it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

from pydantic import Field, StrictFloat, model_validator

from ....storage.errors import InputError
from ....storage.messages import quoted
from ...contract.parameters import Count, NonNegative
from ...contract.prices import Priced, PriceList
from ...designs.real_chips import EACH

PRICED_MASKS = ("array", "reads")


@dataclass(frozen=True)
class Cost:
    """What a scenario's design costs. A part whose price is `lacking` is NaN."""

    per_sample: float  # on the chip, or sequenced
    fixed: float  # of the panel and of any middle chip
    total: float
    lacking: Sequence[str]  # what the campaign would have to give
    used: Sequence[str]  # keys of `chips`


class Prices(PriceList):
    """The price of genotyping one sample in each way, in any one currency, and what is wanted for it."""

    chips: dict[str, NonNegative] = Field(default_factory=dict, description="by the chip's size, step or name")
    library: NonNegative | None = Field(default=None, description="of preparing a sample for sequencing")
    depth: NonNegative | None = Field(default=None, description="of sequencing a sample to a depth of 1")
    dense: NonNegative | None = Field(default=None, description="of a sample in the reference panel")
    samples: Count | None = Field(default=None, description="how many will be put on the chip, or sequenced")
    wanted: StrictFloat | None = Field(default=None, description="the value of the objective that is good enough")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.dense is not None and self.samples is None:
            raise ValueError("`dense` is paid once for the panel, so say how many samples share it: `samples = 2000`")
        if not self.chips and self.depth is None:
            raise ValueError("give the price of chips, as in `chips = { 3000 = 12 }`, or of reads, as in `depth = 8`")
        if self.wanted is not None and not 0 <= self.wanted <= 1:
            raise ValueError(f"wanted = {self.wanted:g}: should be a fraction, such as 0.05 for 5% errors")
        return self

    def check(self, scenarios: Sequence[Priced]) -> None:
        """Refuse to hold a chip to what is `wanted` by its error on some of the markers that it lacks."""
        if self.wanted is not None and any(one.values.get("same_markers") for one in scenarios):
            raise InputError(
                "`wanted` is about all the markers that a chip lacks, and `same_markers = true` scores only some of "
                "those, which may be easier; leave one of the two out"
            )

    def cost(self, scenario: Priced) -> Cost:
        """Price a scenario of the mask `array` or `reads`. Without `samples`, the total is that of one sample."""
        values = scenario.values
        lacking: list[str] = []
        used: list[str] = []

        def of_chip(names: Sequence[str]) -> float:
            if key := next((name for name in names if name in self.chips), None):
                used.append(key)
                return self.chips[key]
            lacking.append(f"the chip {quoted(names[-1])}")
            return math.nan

        if values["mask"] == "array":
            per_sample = of_chip(_names_of_chip(values, scenario.short_name))
        elif self.depth is None:
            lacking.append("sequencing (`depth`)")
            per_sample = math.nan
        else:
            per_sample = (self.library or 0) + self.depth * (values.get("depth") or math.nan)

        fixed = 0.0
        if self.dense:
            # Each group that is left out has a panel of another size.
            fixed += self.dense * (values.get("panel_size") or (math.nan if values.get("leave_out") else 0))
            if math.isnan(fixed):
                lacking.append("the panel of `leave_out`, which needs a `panel_size`")
        if values.get("middle_size"):
            middle = {"every": values.get("middle_every"), "markers": values.get("middle_markers")}
            fixed += values["middle_size"] * of_chip(_names_of_chip(middle))
            if self.samples is None:
                lacking.append("the middle chip, which needs `samples` to share it")
                fixed = math.nan
        return Cost(per_sample, fixed, fixed + (self.samples or 1) * per_sample, lacking, used)

    def mismatches(self, scenarios: Sequence[Priced]) -> list[str]:
        """Say which prices no scenario uses, and which prices the scenarios lack."""
        priced = [one for one in scenarios if one.values["mask"] in PRICED_MASKS]
        known = [one for one in priced if not _stands_for_several(one.values)]
        costs = [self.cost(one) for one in known]
        lacking = dict.fromkeys(what for cost in costs for what in cost.lacking)
        said = [f"there is no price for {what}, so its scenarios get no cost" for what in lacking]

        if len(known) == len(priced):
            used = {key for cost in costs for key in cost.used}
            said += [
                f"no scenario takes its price from the chip {quoted(key)}" for key in self.chips if key not in used
            ]
        if not any(one.values["mask"] == "reads" for one in priced):
            given = [name for name in ("library", "depth") if getattr(self, name) is not None]
            said += [f'`{name}` is a price of sequencing, and no scenario has mask = "reads"' for name in given]
        others = dict.fromkeys(one.values["mask"] for one in scenarios if one.values["mask"] not in PRICED_MASKS)
        return said + [f"scenarios of the mask `{mask}` have no chip or depth, and so no cost" for mask in others]


def _stands_for_several(values: Mapping[str, Any]) -> bool:
    """Tell whether a request leaves it to the data to name its chips."""
    return values.get("chip") == EACH or bool(values.get("like") and not values.get("chip"))


def _names_of_chip(values: Mapping[str, Any], short_name: str | None = None) -> list[str]:
    """List the keys that may price a chip. The first that is there counts, and the last is the usual one."""
    names = [short_name] if short_name else []
    if file := values.get("markers") or (not values.get("chip") and values.get("like")):
        names += [PurePath(file).stem, PurePath(file).name]
    if values.get("chip"):
        names.append(values["chip"])
    if values.get("every"):
        names.append(f"every={values['every']}")
    if size := values.get("chip_size"):
        names += [f"{size} {values.get('pick') or 'even'}", str(size)]
    return names
