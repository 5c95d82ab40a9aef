"""What genotyping costs: the table `[prices]` of a campaign."""

from pydantic import Field

from ...contract.parameters import NonNegative, Parameters


class Prices(Parameters):
    """The price of genotyping one sample in each way, in any one currency."""

    chips: dict[str, NonNegative] = Field(default_factory=dict, description="by the chip's size or name")
