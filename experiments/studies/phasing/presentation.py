"""How the phasing study's results are shown."""

from ...report.presentation import Column, Presentation, Sections


def _sections() -> Sections:
    from . import figures

    return Sections(
        overview_charts={"sample_size": figures.accuracy_by_size},
        overview_sheets=[figures.scenario_tables],
        scenario_charts={"accuracy": figures.accuracy_by_difficulty},
        scenario_sheets=[figures.accuracy_table],
    )


PRESENTATION = Presentation(
    columns=[Column("similarity_index", "similarity"), Column("prediction_rate", "predicted")],
    sections=_sections,
)
