"""Association: simulate a trial with known loci, and scan for them."""

from ...contract.listing import Listing

LISTING = Listing(
    f"{__name__}.study:ASSOCIATION", f"{__name__}.presentation:PRESENTATION", replay=f"{__name__}.replay:replay"
)
