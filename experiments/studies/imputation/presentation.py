"""How the imputation study's results are shown."""

from ...report.formatting import three_digits
from ...report.presentation import Column, Presentation, Sections
from .tables import TABLES


def _sections() -> Sections:
    from . import breakdown_figures, contrast_figures, depths, population_figures

    return Sections(
        overview_charts={"depth": depths.how_deep, **contrast_figures.CHARTS},
        overview_sheets=[contrast_figures.maps_sheet],
        in_depth=breakdown_figures.CHARTS,
        in_depth_heading="Where the errors are",
        population_charts={"ld": population_figures.ld_decay, "tree": population_figures.trees},
    )


PRESENTATION = Presentation(
    columns=[Column("correlation", "r")],
    fault_columns=[Column("n_unfilled", "unfilled", three_digits)],
    tables=TABLES,
    sections=_sections,
)
