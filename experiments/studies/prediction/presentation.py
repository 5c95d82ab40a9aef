"""How the prediction study's results are shown."""

from collections.abc import Sequence
from functools import partial

from ...designs.cheap_chip import ChipMask
from ...imputation.chip_imputing import NO_IMPUTER
from ...report.formatting import three_decimals
from ...report.presentation import Baseline, Column, Coverage, Presentation, Sections, Values

# The slope divides by the variance of the predictions. Where they hardly vary, it is huge and of either sign.
STEEPEST_SLOPE = 10


def _slope(value: float) -> str:
    return three_decimals(value) if abs(value) < STEEPEST_SLOPE else ""


def _has_chip(scenario: Values) -> bool:
    return ChipMask.model_construct(**scenario).has_chip


def _repeats(scenario: Values, settings: Sequence[Values]) -> list[bool]:
    """Mark the models on the chip's markers alone where no call is hidden, so that they equal those with an imputer."""
    if ChipMask.model_construct(**scenario).hides_calls:
        return [False] * len(settings)
    alone = {"imputer": NO_IMPUTER}
    twins = {frozenset({**values, **alone}.items()) for values in settings if values["imputer"] != NO_IMPUTER}
    return [frozenset(values.items()) in twins for values in settings]


def _sections() -> Sections:
    from ...report.figures import further_scores
    from ..chip_loss import loss_by_chip, which_chip

    return Sections(
        advice=[which_chip],
        leading_charts={"chips": partial(loss_by_chip, loss="ability_lost", overlap="top_overlap")},
        scenario_sheets=[further_scores],
    )


PRESENTATION = Presentation(
    columns=[
        Column("training_fit", "fit"),
        Column("slope", "slope", _slope, remark="It is left out where predictions hardly vary."),
        Column("top_overlap", "overlap"),
        Column("markers_used", "markers"),
    ],
    coverage=Coverage(
        in_brief="Intervals allow for the sampling of lines: they describe the population that these lines stand for.",
        in_methods=(
            "Replicates only split the same lines anew, so intervals and verdicts also allow for the sampling of "
            "lines, as the differences between folds show it. They describe the population that these lines stand for."
        ),
        sampled="lines",
    ),
    baseline=Baseline(
        wins="It trains on the chip's markers alone: no imputer that was tried did better.",
        words="training on the chip's markers alone, `{label}`",
        matters=_has_chip,
    ),
    sections=_sections,
    repeats=_repeats,
)
