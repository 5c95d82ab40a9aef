"""The table of imputers. A new one is a file in this folder and an entry here."""

from collections.abc import Mapping

from ..contract.algorithm import Algorithm
from ..contract.observed import Estimate, Observed
from . import alpha, beagle, command, descriptions, hmm, impute_knn, knn, ld_knn, minimac, naive
from .beagle import program as beagle_program
from .beagle import review as beagle_review
from .phasers import BeagleWithPhaser, phased_as_asked, phased_by_hmm

Imputer = Algorithm[Observed, Estimate]

IMPUTERS: Mapping[str, Imputer] = {
    "mean": Algorithm(naive.mean, lean=True, description=descriptions.MEAN),
    "major": Algorithm(naive.major, lean=True, description=descriptions.MAJOR),
    "stochastic": Algorithm(naive.stochastic, description=descriptions.STOCHASTIC),
    "knn": Algorithm(knn.impute, knn.Knn, description=descriptions.KNN),
    "impute_knn": Algorithm(impute_knn.impute, impute_knn.ImputeKnn, description=descriptions.IMPUTE_KNN),
    "ld_knn": Algorithm(ld_knn.impute, ld_knn.LdKnn, description=descriptions.LD_KNN),
    "hmm": Algorithm(
        hmm.impute,
        hmm.Hmm,
        hmm.REVISION,
        needs=["positions"],
        lean=True,
        reports=["base_error"],
        uses_pedigree=hmm.uses_pedigree,
        uses_reads=hmm.uses_reads,
        preparation=phased_by_hmm,
        description=descriptions.HMM,
    ),
    "beagle": Algorithm(
        beagle.impute,
        BeagleWithPhaser,
        needs=["positions"],
        uses_reads=beagle.uses_reads,
        program=beagle_program.find,
        preparation=phased_as_asked,
        command=beagle_program.command_line,
        review=beagle_review.idle_parameters,
        description=descriptions.BEAGLE,
    ),
    "minimac": Algorithm(
        minimac.impute,
        minimac.Minimac,
        needs=["positions", "panel"],
        program=minimac.find,
        preparation=phased_as_asked,
        command=minimac.command_line,
        description=descriptions.MINIMAC,
    ),
    "alphaimpute": Algorithm(
        alpha.alphaimpute,
        alpha.AlphaImpute,
        needs=["positions"],
        uses_pedigree=alpha.uses_pedigree,
        program=alpha.find,
        command=alpha.command_line,
        review=alpha.review,
        description=descriptions.ALPHAIMPUTE,
    ),
    "alphapeel": Algorithm(
        alpha.alphapeel,
        alpha.AlphaPeel,
        needs=["positions", "pedigree"],
        uses_reads=alpha.peels_reads,
        program=alpha.find,
        command=alpha.command_line,
        description=descriptions.ALPHAPEEL,
    ),
    "command": Algorithm(
        command.impute,
        command.Command,
        needs=["positions"],
        uses_pedigree=command.uses_pedigree,
        uses_reads=command.uses_reads,
        program=command.find,
        preparation=phased_as_asked,
        command=command.command_line,
        review=command.review,
        description=descriptions.COMMAND,
    ),
}
