"""Imputation: hide known calls, have each algorithm fill them in, and count the errors."""

from ...contract.listing import Listing

LISTING = Listing(
    f"{__name__}.study:IMPUTATION",
    f"{__name__}.presentation:PRESENTATION",
    tables=("markers", "critical", "samples", "relatives", "parentage", "frequency", "r2", "local-ld", "ld",
            "distances", "maps", "chips", "targets", "depths", "mixtures", "panels", "slopes", "panel-picks",
            "costs", "chip-markers", "panel-samples"),
    replay=f"{__name__}.replay:replay",
)  # fmt: skip
