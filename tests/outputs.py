"""Made-up imputed genotypes with every kind of call and allele, and writing them as `apply` does."""

import subprocess
from dataclasses import replace

import numpy as np

from campaigns import genotypes_of
from imputesweep.storage.dimensions import join, unknown
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.header import Header, InfoField
from imputesweep.storage.formats.writers.table import output_format, publish
from imputesweep.storage.genotypes import ABSENT, MISSING, allele_table, text

INFO = {"IMP": InfoField("Flag", "Imputed"), "ERR": InfoField("Float", "Error", ".3g"), "N": InfoField("Integer", "N")}
ALLELES = [
    *[("A", "G"), ("G", "G"), ("", "G"), ("D", "I"), ("1", "2"), ("2", "1"), ("A", "B"), ("+", "-"), ("a", "g")],
    *[("AT", "A"), ("C", ""), ("A", "<DEL>"), ("", ""), ("A", "a"), ("x y", "é;=,%41"), ("A", "C", "T"), ("T", "")],
]
MULTIALLELIC, NO_ALT = 15, 16


def imputed(seed=0, n_samples=11):
    """Chromosomes 1 and 2 have the ALLELES. On X every other sample is haploid, and two markers are unplaced."""
    rng = np.random.default_rng(seed)
    plain = [("C", "T")]
    lists = {"1": ALLELES, "2": plain * 9 + ALLELES, "X": plain * 6, "unplaced": plain * 2}
    chromosomes = []
    for name, alleles in lists.items():
        genotype = np.array([rng.integers(len(own), size=(n_samples, 2)) for own in alleles], np.int16)
        genotype[[own == ALLELES[NO_ALT] for own in alleles]] = 0
        phased = rng.random(genotype.shape[:2]) < 0.8
        genotype[~phased] = np.sort(genotype[~phased])
        genotype[1::3, 2], genotype[1::4, 3, 0] = MISSING, MISSING
        if name == "X":
            genotype[:, ::2, 1], phased[:, ::2] = ABSENT, False
        most = 2 - (genotype[..., 1] == ABSENT)
        dosage = ((genotype == 1).sum(axis=2) + rng.choice([0, 0, -0.2, 0.07], size=phased.shape)).clip(0, most)
        dosage[(genotype == MISSING).any(axis=2) | np.array([own == ALLELES[NO_ALT] for own in alleles])[:, None]] = (
            np.nan
        )
        info = unknown(len(alleles), np.dtype([("IMP", bool), ("ERR", float), ("N", int)]))
        info[1::2] = True, 1 / 3, 0
        arrays = {"variant_position": np.zeros(2, int), "variant_cm": np.zeros(2)} if name == "unplaced" else {}
        record = genotypes_of(genotype, name, variant_allele=allele_table(alleles), variant_info=info, **arrays)
        filters = text([("", "PASS", "PASS;seen")[row % 3] for row in range(len(alleles))])
        chromosomes.append(
            replace(record, call_genotype_phased=phased, call_DS=dosage.astype(np.float32), variant_filters=filters)
        )
    parents = text([("s0", "untyped") if sample > 4 else ("", "") for sample in range(n_samples)])
    sex = np.array([1 + sample % 2 for sample in range(n_samples - 1)] + [1], np.int8)
    sex[1] = -1
    return replace(join(chromosomes, "variants"), sex=sex, parent_id=parents)


def header_of(genotypes, **given):
    usual = {
        "filters": () if genotypes.variant_filters is None else set(genotypes.variant_filters.tolist()),
        "info": {} if genotypes.variant_info is None else INFO,
        "about": {"Setting": "hmm"},
        "has_dosages": genotypes.call_DS is not None,
        "sex": genotypes.sex,
        "parent_id": genotypes.parent_id,
    }
    return Header(genotypes.sample_id.tolist(), genotypes.contigs()[0], **(usual | given))


def write_parts(folder, kind, genotypes, info):
    names, contig = genotypes.contigs()
    parts = [folder / f"{number}.part" for number in range(len(names))]
    for number, part in enumerate(parts):
        kind.write_part(part, genotypes.isel(variants=contig == number), info)
    return parts


def write(out, genotypes, name=None, **given):
    """Write a part for each chromosome, and join them. `given` are fields of the header. Returns the main file."""
    kind, header = output_format(out, name), header_of(genotypes, **given)
    kind.check(header, genotypes.markers())
    parts = write_parts(out.parent, kind, genotypes, header.info)
    publish(out, header, parts, name=name)
    for part in parts:
        part.unlink()
    return kind.files(out)[0]


def read_back(path, **options):
    """Read a file as `import` does, before it sets any marker aside. Also returns the samples' columns."""
    reading = read_source(Source(path=path, **options))
    return join(list(reading.blocks), "variants"), reading.sample_info


def run(*command, cwd=None):
    """Run an outside program, which must succeed. Returns what it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
