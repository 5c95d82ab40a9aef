"""Imputation: hide known calls, have each algorithm fill them in, and count the errors."""

from enum import StrEnum

from ...contract.listing import Listing


class TableName(StrEnum):
    """The tables of `imputesweep table`. They are named here, so that its help needs no other part of the study."""

    MARKERS = "markers"
    CRITICAL = "critical"
    SAMPLES = "samples"
    FREQUENCY = "frequency"
    R2 = "r2"
    LOCAL_LD = "local-ld"
    LD = "ld"
    DISTANCES = "distances"
    MAPS = "maps"
    CHIPS = "chips"
    TARGETS = "targets"
    PANELS = "panels"
    SLOPES = "slopes"


LISTING = Listing(f"{__name__}.study:IMPUTATION", f"{__name__}.presentation:PRESENTATION", tuple(map(str, TableName)))
