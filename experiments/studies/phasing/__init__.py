"""Phasing: hide which haplotype carries each allele, and score the haplotypes that come back."""

from ...contract.listing import Listing

LISTING = Listing(
    f"{__name__}.study:PHASING", f"{__name__}.presentation:PRESENTATION", replay=f"{__name__}.replay:replay"
)
