"""Campaigns as release 0.1.0 left them, with stores of format 1. fixtures/release_0_1_0/make.py made them.

Both read herd.vcf: 30 phased samples, and two chromosomes of 40 markers.

imputation.toml  a random and an array mask, knn with k = 1 and 3, and 2 replicates. Replicate 0 of k = 3 has failed in
                 both scenarios. The archive holds an earlier store with k = 1, 3 and 5, and 3 replicates.
prediction.toml  gblup on yield.csv, with 2 replicates.
"""

import tarfile

from support import ROOT


def unpack_released(folder):
    """Unpack the campaign files, their inputs and their .out folders into `folder`, and return it."""
    with tarfile.open(ROOT / "tests" / "fixtures" / "release_0_1_0" / "campaigns.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder
