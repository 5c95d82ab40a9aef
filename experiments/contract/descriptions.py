"""What the report's methods say of an algorithm or a mask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Description:
    """Whole sentences that could stand in a paper. They cite by author and year, and `references` has the details."""

    text: str
    references: Sequence[str] = ()
    # Further sentences, each for the campaigns that have a scenario with "NAME=VALUE", a "pedigree" or "reads".
    when: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Take a single reference for a list of one."""
        if isinstance(self.references, str):
            object.__setattr__(self, "references", (self.references,))
