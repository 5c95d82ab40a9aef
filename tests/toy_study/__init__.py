"""A whole study in miniature: estimate a population's allele frequencies from a few of its samples."""

from imputesweep.experiments.contract.listing import Listing

LISTING = Listing("toy_study.study:TOY", "toy_study.presentation:PRESENTATION")
