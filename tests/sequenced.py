"""Reads of known genotypes, drawn here and not by the product's own mask."""

import numpy as np

from imputesweep.experiments.contract.observed import Observed
from imputesweep.storage.genotypes import MISSING

DECLARED = [("AD", "R", "Integer"), ("PL", "G", "Integer"), ("GL", "G", "Float")]


def draw_reads(rng, counts, depth, error=0.01):
    """Poisson depths, and this share of wrong bases. A missing call gets no reads."""
    n = rng.poisson(depth, counts.shape) * (counts != MISSING)
    ones = rng.binomial(n, np.array([error, 0.5, 1 - error])[counts])
    return np.stack([n - ones, ones], axis=-1).astype(np.int16)


def likelihoods(reads, error=0.01):
    share = np.array([error, 0.5, 1 - error])
    logs = reads[..., :1] * np.log(1 - share) + reads[..., 1:] * np.log(share)
    return np.exp(logs - logs.max(axis=-1, keepdims=True))


def hard_calls(reads):
    return np.where(reads.any(axis=-1), likelihoods(reads).argmax(axis=-1), MISSING).astype(np.int8)


def observed_of(reads, position, cm, panel=None):
    return Observed(position, cm, hard_calls(reads), np.ones(len(cm), bool), panel, reads=reads)


def write_reads(path, genotypes, reads, fields="GT:AD"):
    """A VCF as a simple caller writes it, with any of GT, AD, PL and GL."""
    logs = np.log10(likelihoods(reads, 0.002))
    spelled = {
        "GT": np.array(["0/0", "0/1", "1/1", "./."])[hard_calls(reads)].tolist(),
        "AD": [[f"{a},{b}" for a, b in row] for row in reads.tolist()],
        "PL": [["{:.0f},{:.0f},{:.0f}".format(*own) for own in row] for row in np.abs(10 * logs).tolist()],
        "GL": [["{:.2f},{:.2f},{:.2f}".format(*own) for own in row] for row in logs.tolist()],
    }
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f'##FORMAT=<ID={key},Number={n},Type={kind},Description="">' for key, n, kind in DECLARED]
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *genotypes.sample_id.tolist()]))
    for row in range(genotypes.n_variants):
        site = genotypes.variant_chromosome[row], genotypes.variant_position[row], genotypes.variant_id[row]
        cells = map(":".join, zip(*(spelled[key][row] for key in fields.split(":")), strict=True))
        lines.append("\t".join([*map(str, site), *genotypes.alleles[row], ".", ".", ".", fields, *cells]))
    path.write_text("\n".join(lines) + "\n")
    return path
