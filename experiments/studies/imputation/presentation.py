"""How the imputation study's results are shown."""

from ...report.formatting import three_digits
from ...report.presentation import Column, Presentation, Sections
from .tables import TABLES


def _sections() -> Sections:
    from . import (
        accuracy_figures,
        breakdown_figures,
        contrast_figures,
        cost_figures,
        costs,
        depths,
        population_figures,
        questions,
    )

    return Sections(
        notices=[cost_figures.price_notices],
        advice=[costs.cheapest_design, *questions.ADVICE],
        leading_charts={"cost": cost_figures.error_by_price},
        overview_charts={"depth": depths.how_deep, **contrast_figures.CHARTS},
        overview_sheets=[cost_figures.cost_sheets, contrast_figures.maps_sheet],
        in_depth={**breakdown_figures.CHARTS, "match": accuracy_figures.correlation_by_match},
        in_depth_heading="Where the errors are",
        population_charts={"ld": population_figures.ld_decay, "tree": population_figures.trees},
    )


PRESENTATION = Presentation(
    columns=[Column("correlation", "r")],
    fault_columns=[Column("n_unfilled", "unfilled", three_digits)],
    tables=TABLES,
    sections=_sections,
)
