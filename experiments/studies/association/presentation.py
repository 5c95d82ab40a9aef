"""How the association study's results are shown."""

from ...report.presentation import Column, Presentation, Sections


def _sections() -> Sections:
    from ...report.figures import further_scores
    from ..chip_loss import loss_by_chip, which_chip

    return Sections(advice=[which_chip], leading_charts={"chips": loss_by_chip}, scenario_sheets=[further_scores])


PRESENTATION = Presentation(
    columns=[
        Column("false_positive_rate", "null p<0.05"),
        Column("false_positives", "false finds"),
        Column("inflation", "inflation"),
        Column("effect_bias", "effect bias"),
    ],
    sections=_sections,
)
