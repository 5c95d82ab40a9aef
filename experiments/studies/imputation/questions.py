"""The choices that an imputation campaign's scenarios can offer, for the report's headline."""

from collections.abc import Sequence
from functools import partial

import xarray as xr

from ...designs.chip_sizes import chip_sizes
from ...report.choices import Family, Footing, Question, answer
from ...report.presentation import Values
from . import contrasts


def _given(name: str, scenarios: Sequence[Values]) -> list[float] | None:
    amounts: list[float] = [values.get(name) or 0 for values in scenarios]
    return amounts if all(amounts) else None


def _on_shared_markers(results: xr.Dataset, family: Family) -> Footing:
    """Rank chips on the markers that none of them holds: one that takes the hard markers leaves itself an easy test."""
    first = family[0]
    if first.values.get("same_markers"):
        return Footing()
    if first.attributes.objective == "genotype_error":  # the sums hold no other
        settings = [(one.scenario, one.best) for one in family]
        n_shared, errors = contrasts.on_shared_markers(results, first.values["population"], settings)
        if n_shared:
            remark = f"The chips are ranked by their errors at the {n_shared:,} markers that none of them holds."
            return Footing(remark, errors.tolist())
    return Footing(
        "Each chip is scored on what it lacks, which may be easier for some; `same_markers = true` avoids that."
    )


_PANEL_KINDS = [name for name in (*contrasts.PANELS, *contrasts.PICKS) if name != "panel_size"]
_PANEL_SIZES = partial(_given, "panel_size")

QUESTIONS = [
    Question("chip", contrasts.CHIPS, amounts=chip_sizes, of_what="the markers", footing=_on_shared_markers),
    Question("depth", ["depth"], amounts=partial(_given, "depth"), of_what="the reads"),
    Question("panel", _PANEL_KINDS, following=["panel_size"], amounts=_PANEL_SIZES, of_what="the panel's samples"),
    Question("panel size", ["panel_size"], amounts=_PANEL_SIZES, of_what="the panel's samples"),
    Question("map", contrasts.MAPS),
]
ADVICE = [partial(answer, question) for question in QUESTIONS]
