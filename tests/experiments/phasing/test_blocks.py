"""Gabriel's blocks, against PLINK's."""

import subprocess

import numpy as np
import pytest
from cyvcf2 import VCF

from campaigns import mosaics, write_vcf
from imputesweep.experiments.phasing.blocks import Gabriel, find_blocks
from imputesweep.storage.genotypes import allele_counts

pytestmark = pytest.mark.needs("plink1.9")


def plink_blocks(vcf, folder, *options):
    command = ["plink1.9", "--vcf", vcf, "--threads", "1", "--memory", "256", "--blocks", "no-pheno-req", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return np.loadtxt(folder / "plink.blocks.det", int, skiprows=1, usecols=(1, 2, 4)).tolist()


def our_blocks(calls, position, **rule):
    return [[*position[block[[0, -1]]], len(block)] for block in find_blocks(calls, position, Gabriel(**rule))]


def test_human_blocks(data, tmp_path):
    vcf, end = data / "human_1000g_chr20" / "reference.vcf.gz", 1_800_000
    records = [(v.POS, v.gt_types.copy()) for v in VCF(vcf, gts012=True) if end >= v.POS]
    position, calls = map(np.array, zip(*records, strict=True))
    theirs = plink_blocks(vcf, tmp_path, "--chr", "20", "--to-bp", str(end))
    assert len(theirs) > 80
    assert our_blocks(calls.astype(np.int8), position) == theirs


def test_missing_calls_and_other_limits(tmp_path):
    genotype = mosaics(samples=150, markers=300, missing=0.1)
    limits = ["--blocks-max-kb", "900", "--blocks-min-maf", "0.2", "--blocks-inform-frac", "0.6"]
    limits += ["--blocks-strong-lowci", "0.6", "--blocks-strong-highci", "0.92"]
    theirs = plink_blocks(write_vcf(tmp_path / "herd.vcf", genotype), tmp_path, "no-small-max-span", *limits)
    assert len(theirs) > 20
    rule = {
        "strong_low": 0.6,
        "strong_high": 0.92,
        "max_kb": 900,
        "min_maf": 0.2,
        "strong_share": 0.6,
        "short_spans": False,
    }
    assert our_blocks(allele_counts(genotype), np.arange(1, 301) * 100_000, **rule) == theirs
