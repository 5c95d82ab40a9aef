"""How deep to sequence: the error against depth, and the depth that equals each chip."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr

from ....storage.results.reading import finished, parameters_of
from ...report.drawing import DASHED, INK, PALETTE, Chart, fit_axis, new_axes, shorten
from ...report.presentation import Frame
from ...report.standings import Standings, short_name_of
from ...statistics.attributes import attributes_of
from .contrast_figures import MOST_CHARTS, names_of
from .contrasts import CHIPS, Member, families
from .reads import Depth

MOST_CHIPS = 5  # in a figure
_SHARES_OF_CALLS = ("genotype_error", "allele_error")  # objectives that can be spread over more calls
_OF_THE_ASSAY = ("mask", "same_markers", *Depth.model_fields, *CHIPS)


def depths(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Tabulate each series of depths, and after it the chips that differ from it in nothing else.

    Under `reads` every call is scored. So a chip's error is spread over all calls too, with its own taken to be right.
    Any other objective than those errors stays as it is.
    """
    if not any(values["mask"] == "reads" for values in parameters_of(results, "scenario")):
        return pd.DataFrame()
    chips = [one for own in families(results, chosen, CHIPS) for one in own if one.values["mask"] == "array"]
    can_spread = attributes_of(results).objective in _SHARES_OF_CALLS
    rows = []
    for series in families(results, chosen, ["depth"]):
        if series[0].values["mask"] != "reads":
            continue
        series.sort(key=lambda one: one.values["depth"])
        first = {"reference": series[0].scenario}
        rows += [_row(one) | first | {"depth": one.values["depth"]} for one in series]
        for chip in (one for one in chips if _conditions(one) == _conditions(series[0])):
            is_spread = can_spread and not chip.values["same_markers"]
            imputed = _scored(results, chip) / _scored(results, series[0]) if is_spread else 1
            row = _row(chip, imputed) | first
            row["chip"] = chip.scenario if short_name_of(chip.scenario, chip.values) else _name(chip)
            rows.append(row | {"equal_depth": equal_depth(series, imputed * chip.quoted["error"])})
    columns = ["reference", "scenario", "setting", "depth", "chip", "error", "error_low", "error_high", "equal_depth"]
    return pd.DataFrame(rows, columns=columns)


def _name(chip: Member) -> str:
    values = {name: chip.values.get(name) for name in CHIPS}
    return names_of(pd.DataFrame([values]), CHIPS, "", bare=["markers", "chip", "like"])[0]


def _row(one: Member, factor: float = 1) -> dict:
    return {"scenario": one.scenario, "setting": one.setting} | {key: factor * own for key, own in one.quoted.items()}


def _conditions(one: Member) -> dict[str, object]:
    return {name: value for name, value in one.values.items() if value and name not in _OF_THE_ASSAY}


def _scored(results: xr.Dataset, one: Member) -> float:
    return float(finished(results, "n_masked").sel(scenario=one.scenario, setting=one.setting).mean())


def equal_depth(series: Sequence[Member], error: float) -> float:
    """Find where a series first reaches an error, by a straight line between logs. NaN beyond its ends."""
    depth, errors = np.array([(one.values["depth"], max(one.quoted["error"], 1e-9)) for one in series]).T
    sign = series[0].sign
    gains = np.maximum.accumulate(-sign * np.log(errors))
    return float(np.exp(np.interp(-sign * np.log(max(error, 1e-9)), gains, np.log(depth), np.nan, np.nan)))


def how_deep(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Draw the error against depth, with a line across for each chip."""
    table = depths(results, {one.scenario: one.best for one in everyone})
    groups = [rows for _, rows in table.groupby("reference", sort=False) if len(rows) > 1] if len(table) else []
    scale = everyone[0].scale
    of_what = " of all calls" if everyone[0].attributes.objective in _SHARES_OF_CALLS else ""
    for rows in groups[:MOST_CHARTS]:
        series, chips = rows.dropna(subset="depth"), rows.dropna(subset="chip")[:MOST_CHIPS]
        figure, axes = new_axes("depth, reads a call", scale.heading + of_what)
        axes.plot(series["depth"], scale.factor * series["error"], "o-", color=INK, markersize=4.5)
        axes.vlines(
            series["depth"],
            scale.factor * series["error_low"],
            scale.factor * series["error_high"],
            color=INK,
            alpha=0.5,
        )
        for chip, colour in zip(chips.to_dict("records"), cycle(PALETTE)):
            axes.axhline(scale.factor * chip["error"], color=colour, linewidth=1, linestyle=DASHED)
            axes.plot(chip["equal_depth"], scale.factor * chip["error"], "s", color=colour, markersize=5)
            at = {"xy": (1, scale.factor * chip["error"]), "xycoords": ("axes fraction", "data")}
            axes.annotate(shorten(chip["chip"]), **at, ha="right", va="bottom", color=colour, fontsize=8.5)
        fit_axis(axes, "x", series["depth"])
        fit_axis(axes, "y", scale.factor * pd.concat([series, chips])["error"])
        said = [_equal_to(chip, series, everyone[0].attributes.sign) for chip in chips.to_dict("records")]
        caption = f"Each at its best setting; the first is {series['scenario'].iloc[0]}."
        yield Chart("How deep must I sequence?", " ".join([*said, caption]), figure)


def _equal_to(chip: Mapping, series: Frame, sign: int) -> str:
    if np.isfinite(chip["equal_depth"]):
        return f"The chip {chip['chip']} equals {chip['equal_depth']:.2g}x."
    if sign * chip["error"] > sign * series["error"].iloc[0]:
        return f"The chip {chip['chip']} is worse than {series['depth'].iloc[0]:g}x."
    return f"The chip {chip['chip']} is better than {series['depth'].iloc[-1]:g}x."
