"""Genomic prediction: hide phenotypes by fold, and predict them from the markers."""

from ...contract.listing import Listing

LISTING = Listing(
    f"{__name__}.study:PREDICTION", f"{__name__}.presentation:PRESENTATION", replay=f"{__name__}.replay:replay"
)
