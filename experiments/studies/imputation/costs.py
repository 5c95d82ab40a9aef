"""The designs of a campaign set against their prices: a table, and the cheapest that is good enough."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import xarray as xr

from ....storage.messages import counted, note
from ....storage.results.reading import parameters_of
from ...contract.prices import Priced
from ...report.presentation import Advice, Frame, Selection, Values
from ...report.sentences import if_unfinished, measured
from ...report.standings import Standings, short_name_of
from ...statistics.attributes import attributes_of
from .array_chips import Mixture
from .contrasts import CHIPS, PANELS, PICKS, families
from .prices import PRICED_MASKS, Prices
from .reads import Depth

MOST_COMPARISONS = 3
# What a breeder can buy more or less of. Scenarios that differ in anything else are no rivals.
_CHOICES = {*CHIPS, *PANELS, *PICKS, *Depth.model_fields, *Mixture.model_fields} - {"scored", "panel_chip"}
_OF_THE_DESIGN = {"mask", "targets", *_CHOICES}
_COLUMNS = ["reference", "scenario", "setting", "mask", "per_sample", "fixed", "cost", "error", "error_low"]
_COLUMNS += ["error_high", "efficient", "reaches", "recommended"]


def prices_of(results: xr.Dataset) -> Prices | None:
    """Read the campaign's prices, if it has any."""
    given = attributes_of(results).prices
    return Prices.model_validate(given) if given else None


def costs(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Tabulate each design's cost and objective, the cheapest of its rivals first. Rivals share a `reference`.

    "error" is the objective, whichever way it runs. A design with no price is last, and has no cost.
    """
    prices, sign = prices_of(results), attributes_of(results).sign
    if prices is None:
        return pd.DataFrame()
    tables = []
    for family in families(results, chosen, _OF_THE_DESIGN):
        rows = []
        for one in family:
            if one.values["mask"] in PRICED_MASKS:
                cost = prices.cost(_priced(one.scenario, one.values))
                row = {"scenario": one.scenario, "setting": one.setting, "mask": one.values["mask"], **one.quoted}
                row |= {"per_sample": cost.per_sample, "fixed": cost.fixed, "cost": cost.total}
                rows.append(row | {"reaches": _reaches(one.quoted, prices.wanted, sign)})
        if rows:
            tables.append(_ranked(pd.DataFrame(rows), sign))
    return pd.concat(tables, ignore_index=True)[_COLUMNS] if tables else pd.DataFrame()


def cost_table(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    """Yield `costs` for `imputesweep table`, and tell of prices and scenarios that do not match."""
    for text in mismatches(results):
        note(f"[prices]: {text}")
    if len(rows := costs(results, selection.settings)):
        yield rows[rows["scenario"] == selection.only] if selection.only else rows


def mismatches(results: xr.Dataset) -> list[str]:
    """Say which prices no scenario of the results uses, and which prices they lack."""
    prices = prices_of(results)
    scenarios = map(_priced, results["scenario"].values.tolist(), parameters_of(results, "scenario"))
    return prices.mismatches(list(scenarios)) if prices else []


def _priced(label: str, values: Values) -> Priced:
    return Priced(short_name_of(label, values), values)


def _reaches(quoted: Mapping[str, float], wanted: float | None, sign: int) -> str:
    """Tell whether the objective is good enough: "yes" with all its interval, "no" with none, or else "perhaps"."""
    if wanted is None:
        return ""
    mean, *ends = (sign * (quoted[name] - wanted) for name in ("error", "error_low", "error_high"))
    if any(map(math.isnan, ends)):
        return "perhaps" if mean <= 0 else "no"
    if max(ends) <= 0:
        return "yes"
    return "perhaps" if min(ends) <= 0 else "no"


def _ranked(rivals: Frame, sign: int) -> Frame:
    """Sort rivals by cost, and mark those that no cheaper one equals, and the cheapest that is surely good enough."""
    rivals = rivals.assign(loss=sign * rivals["error"]).sort_values(["cost", "loss"], kind="stable")
    has_cost = rivals["cost"].notna()
    efficient = has_cost & (rivals["loss"] < rivals["loss"].cummin().shift(fill_value=math.inf))
    enough = has_cost & (rivals["reaches"] == "yes")
    recommended = enough & (enough.cumsum() == 1)
    return rivals.assign(reference=rivals["scenario"].iloc[0], efficient=efficient, recommended=recommended)


def comparisons(results: xr.Dataset, everyone: Sequence[Standings]) -> list[Frame]:
    """Split `costs` into the first few sets of rivals, each at its best setting, without those that have no price."""
    table = costs(results, {one.scenario: one.best for one in everyone})
    if not len(table):
        return []
    return [rows for _, rows in table.dropna(subset="cost").groupby("reference", sort=False)][:MOST_COMPARISONS]


def money(amount: float) -> str:
    """Write a cost.

    >>> money(12.5), money(8.0), money(24000.4)
    ('12.50', '8', '24,000')
    """
    return f"{amount:,.0f}" if amount == round(amount) or amount >= 1000 else f"{amount:.2f}"


def cheapest_design(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Advice]:
    """Name the cheapest design that reaches what is wanted, or say that none does."""
    prices = prices_of(results)
    if prices is None or prices.wanted is None:
        return
    by_label = {one.scenario: one for one in everyone}
    for rivals in comparisons(results, everyone):
        yield _advice(rivals, by_label, prices, prices.wanted)


def _advice(rivals: Frame, by_label: Mapping[str, Standings], prices: Prices, wanted: float) -> Advice:
    scale = by_label[rivals["scenario"].iloc[0]].scale
    goal = f"the wanted {scale.name} of {scale.factor * wanted:g}{scale.unit}"
    basis = f"for {counted(prices.samples, 'sample')}" if prices.samples else "a sample"
    so_far = if_unfinished(by_label[label] for label in rivals["scenario"])

    def described(row: Frame) -> str:
        one = by_label[row["scenario"]]
        return f"costs {money(row['cost'])} {basis}, and with `{one.best}` its {measured(one)}"

    doubtful = rivals[rivals["reaches"] == "perhaps"].sort_values("error", ascending=not scale.higher_is_better)
    if rivals["recommended"].any():
        named = rivals[rivals["recommended"]].iloc[0]
        headline = f"`{named['scenario']}` is the cheapest design{so_far} that reaches {goal}: it {described(named)}."
        doubtful = doubtful[doubtful["cost"] < named["cost"]]
    else:
        named = rivals[rivals["efficient"]].iloc[-1]
        reaches = "is sure to reach" if len(doubtful) else "reaches"
        headline = f"No priced design{so_far} {reaches} {goal}. The best, `{named['scenario']}`, {described(named)}."

    details = [
        f"`{row['scenario']}` may reach it, and more replicates would tell: it {described(row)}."
        for _, row in doubtful.head(1).iterrows()
    ]
    if rivals["mask"].nunique() > 1:
        details.append("A chip is scored on the calls that it lacks, and sequencing on all, which favours sequencing.")
    if scale.unit and wanted > 1:
        details.append(f"`wanted` is a fraction: for {wanted:g}%, write {wanted / 100:g}.")
    return Advice(headline, details, [named["scenario"], *doubtful["scenario"][:1]])
