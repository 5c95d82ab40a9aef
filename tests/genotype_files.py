"""Small genotypes, written in each format and read back."""

import csv
import io
from dataclasses import dataclass

import numpy as np

from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.truths.truth import read_chromosome


@dataclass
class Herd:
    samples: list[str]
    markers: list[tuple[str, str, int]]  # name, chromosome, position
    counts: np.ndarray  # (markers, samples) copies of G, the other allele being A; -1 if missing

    @property
    def names(self):
        return [name for name, _, _ in self.markers]

    def rows(self, spellings):
        """Each marker with its calls; `spellings` are those of 0, 1, 2 and missing."""
        return zip(self.markers, np.array(spellings)[self.counts].tolist(), strict=True)

    def columns(self, spellings):
        return zip(self.samples, np.array(spellings)[self.counts.T].tolist(), strict=True)


def herd(samples=("alder", "birch", "cedar", "dogwood", "elm"), markers=6, seed=0):
    """Unsorted markers on two chromosomes, each showing both homozygotes."""
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 1, 2, -1], (markers, len(samples)), p=[0.35, 0.2, 0.35, 0.1])
    counts[:, :2] = [0, 2]
    positions = (rng.permutation(markers) + 1) * 700_123
    return Herd(list(samples), [(f"k{i + 1}", str(i % 2 + 1), int(bp)) for i, bp in enumerate(positions)], counts)


def delimited(rows, separator="\t", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def vcf(herd, spellings=("0/0", "0/1", "1/1", "./.")):
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *herd.samples]
    rows = [[c, bp, name, "A", "G", ".", ".", ".", "GT", *calls] for (name, c, bp), calls in herd.rows(spellings)]
    meta = (
        '##fileformat=VCFv4.2\n##contig=<ID=1>\n##contig=<ID=2>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    )
    return {"path": ("g.vcf", meta + delimited([header, *rows]))}


def hapmap(herd, spellings=("AA", "AG", "GG", "NN")):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode".split(" ")  # noqa: SIM905
    rows = [[name, "A/G", c, bp, "+", *["NA"] * 6, *calls] for (name, c, bp), calls in herd.rows(spellings)]
    return {"path": ("g.hmp.txt", delimited([header + herd.samples, *rows]))}


def ped(herd, spellings=("A A", "G A", "G G", "0 0")):
    lines = [f"herd {sample} 0 0 1 -9\t" + "\t".join(calls) + "\n" for sample, calls in herd.columns(spellings)]
    return {"path": ("g.ped", "".join(lines)), "": ("g.map", delimited([c, k, 0, bp] for k, c, bp in herd.markers))}


def bed(herd):
    bits = np.pad(np.array([3, 2, 0, 1])[herd.counts], [(0, 0), (0, -len(herd.samples) % 4)])
    packed = (bits.reshape(len(bits), -1, 4) @ [1, 4, 16, 64]).astype(np.uint8)
    return {
        "path": ("g.bed", b"\x6c\x1b\x01" + packed.tobytes()),
        "": ("g.bim", delimited([c, name, 0, bp, "G", "A"] for name, c, bp in herd.markers)),
        " ": ("g.fam", delimited((["herd", sample, 0, 0, 1, -9] for sample in herd.samples), " ")),
    }


def map_rows(herd):
    return [["SNP", "Chromosome", "Position"], *map(list, herd.markers)]


def matrix_rows(herd, spellings=("0", "1", "2", "NA")):
    return [["taxa", *herd.names], *([sample, *calls] for sample, calls in herd.columns(spellings))]


def numeric(herd, spellings=("0", "1", "2", "NA")):
    return {
        "path": ("g.csv", delimited(matrix_rows(herd, spellings), ",")),
        "map": ("map.txt", delimited(map_rows(herd))),
    }


def letters(herd):
    return numeric(herd, ("A", "A / G", "G", "NA"))


def transposed(herd, spellings=("-1", "0", "1", "")):
    rows = [[*marker, *calls] for marker, calls in herd.rows(spellings)]
    return {"path": ("g.txt", delimited([["marker", "chr", "pos", *herd.samples], *rows], ";"))}


def finalreport(herd):
    header = ["SNP Name", "Sample ID", "Allele1 - Top", "Allele2 - Top", "GC Score"]
    rows = [
        [name, sample, *call, "0.9"]
        for sample, calls in herd.columns(("AA", "AG", "GG", "--"))
        for name, call in zip(herd.names, calls, strict=True)
    ]
    top = [["[Header]"], ["GSGT Version", "2.0.4"], ["Num SNPs", len(herd.markers)], ["[Data]"]]
    snp_map = [["Index", "Name", "Chromosome", "Position", "SNP"]]
    snp_map += [[index, *marker, "[A/G]"] for index, marker in enumerate(herd.markers, 1)]
    return {"path": ("report.txt", delimited([*top, header, *rows])), "map": ("SNP_Map.txt", delimited(snp_map))}


def _dart(herd, rows):
    header = ["AlleleID", "SNP", "SnpPosition", "Chrom_Oat_v1", "ChromPos_Oat_v1", "RepAvg"]
    above = ["*"] * len(header) + ["plate1"] * len(herd.samples)
    return {"path": ("dart.csv", delimited([above, header + herd.samples, *rows], ","))}


def dart_one_row(herd):
    return _dart(herd, [[name, "7:A>G", 7, c, bp, 1, *calls] for (name, c, bp), calls in herd.rows(list("021-"))])


def dart_two_rows(herd):
    rows = []
    for ((name, c, bp), reference), (_, snp) in zip(herd.rows(list("110-")), herd.rows(list("011-")), strict=True):
        rows += [[f"{name}|F|0", "", 7, c, bp, 1, *reference], [name, "7:A>G", 7, c, bp, 1, *snp]]
    return _dart(herd, rows)


def rqtl(herd, spellings=("A", "H", "B", "-"), *, rotated=False):
    _, chromosomes, positions = zip(*herd.markers, strict=True)
    top = [["yield", "id", *herd.names], ["", "", *chromosomes], ["", "", *((bp - 1) / 1e6 for bp in positions)]]
    rows = [*top, *([7.5, sample, *calls] for sample, calls in herd.columns(spellings))]
    return {"path": ("cross.csv", delimited(zip(*rows, strict=True) if rotated else rows, ","))}


def rqtl_rotated(herd):
    return rqtl(herd, rotated=True)


def vcftools_012(herd):
    rows = [[number, *calls] for number, (_, calls) in enumerate(herd.columns(("0", "1", "2", "-1")))]
    return {
        "path": ("g.012", delimited(rows)),
        "": ("g.012.indv", "".join(f"{sample}\n" for sample in herd.samples)),
        " ": ("g.012.pos", delimited(marker[1:] for marker in herd.markers)),
    }


def axiom(herd):
    header = ["probeset_id", *herd.samples, "Chr_id", "Start", "Allele_A", "Nclus", "n_NC"]
    rows = [[name, *calls, c, bp, "A", 2, 0] for (name, c, bp), calls in herd.rows(("0", "1", "2", "-1"))]
    return {"path": ("axiom.txt", "##snp-count=6\n" + delimited([header, *rows]))}


def bcftools_query(herd, spellings=("0/0", "0/1", "1/1", "./."), start="# ", separator="\t"):
    headings = ["CHROM", "POS", "ID", "REF", "ALT", *(f"{sample}:GT" for sample in herd.samples)]
    header = start + separator.join(f"[{number}]{heading}" for number, heading in enumerate(headings, 1))
    rows = [[c, bp, name, "A", "G", *calls] for (name, c, bp), calls in herd.rows(spellings)]
    return {"path": ("q.tsv", f"{header}\n{delimited(rows, separator)}")}


def dartag(herd):
    header = ["MarkerID", "AvgCountRef", "AvgCountSnp", "Chrom", "ChromPos", *herd.samples]
    rows = [[name, 1, 2, c, bp, *calls] for (name, c, bp), calls in herd.rows(("0", "1", "2", "-"))]
    return {"path": ("dose.csv", delimited([["*"] * 5 + ["plate1"] * len(herd.samples), header, *rows], ","))}


def flapjack(herd):
    header, *rows = matrix_rows(herd, ("A", "A/G", "G", "-"))
    lengths = [[chromosome, 9_000_000] for chromosome in "12"]
    return {
        "path": ("g.dat", "# fjFile = GENOTYPE\n" + delimited([["", *header[1:]], *rows])),
        "map": ("g.map", "# fjFile = MAP\n" + delimited([*lengths, *herd.markers])),
    }


def kasp_report(herd):
    wells = [
        ["plate1", call, 1.25, name, sample]
        for sample, calls in [*herd.columns(("A:A", "G:A", "G:G", "?")), ("water", ["NTC"] * len(herd.markers))]
        for name, call in zip(herd.names, calls, strict=True)
    ]
    top = [["KBiosciences genotyping report"], [], ["SNPs"], ["SNPID", "AlleleY", "AlleleX"], ["k1", "G", "A"], []]
    rows = [*top, ["Data"], ["MasterPlate", "Call", "X", "SNPID", "SubjectID"], *wells]
    return {"path": ("kasp.csv", delimited(rows, ",")), "map": ("map.txt", delimited(map_rows(herd)))}


FORMATS = [vcf, hapmap, ped, bed, numeric, letters, transposed, finalreport, dart_one_row, dart_two_rows]
FORMATS += [rqtl, rqtl_rotated, axiom, dartag, flapjack, kasp_report]


def save(folder, files, **options):
    """Write {role: (name, content)}. Files under a blank role are found by their names."""
    for name, content in files.values():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Source(**{role: folder / name for role, (name, _) in files.items() if role.strip()}, **options)


def read_back(source):
    """The samples, the markers and the counts, as a reader gives them."""
    reading = read_source(source)
    blocks = list(reading.blocks)
    markers = [
        m for b in blocks for m in zip(b.variant_id, b.variant_chromosome, b.variant_position.tolist(), strict=True)
    ]
    return list(reading.samples), markers, np.concatenate([allele_counts(b.call_genotype) for b in blocks]).tolist()


def expected(herd):
    return herd.samples, herd.markers, herd.counts.tolist()


def stored(truth):
    """Each marker's calls in a truth store, as text such as "012."."""
    chromosomes = [read_chromosome(truth, name) for name in truth.chromosomes]
    return {
        name: "".join("012."[count] for count in counts)
        for chromosome in chromosomes
        for name, counts in zip(chromosome.variant_id, allele_counts(chromosome.call_genotype).tolist(), strict=True)
    }


DEBRIS = [
    *(b"", b" ", b"\t", b"\n", b"\r", b"\0", b"\xff", b"\xc2\xb2", b"\xef\xbb\xbf", b"9" * 30),
    *b', ; " # * / | : . - 0 1 2 3 -1 A H N NA 1e99 0.5 pos cM chr alleles sample marker [Data] unplaced S1_5'.split(),
]


def damaged(content, rng):
    """`content` after a few random slips."""
    data = content if isinstance(content, bytes) else content.encode()
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at, lines = rng.randint(0, len(data)), data.split(b"\n")
        line, words = rng.randrange(len(lines)), data.replace(b",", b" ").replace(b";", b" ").split() or [b"x"]
        data = rng.choice(
            [
                data[:at] + rng.choice(DEBRIS) + data[at + rng.choice([0, 1, 2, 9]) :],
                data[:at] + rng.choice(DEBRIS) + data[at + 1 :],
                data[:at],
                data.replace(rng.choice(words + DEBRIS[1:4]), rng.choice(DEBRIS + words), rng.choice([1, -1])),
                b"\n".join(lines[:line] + lines[line + 1 :]),
                b"\n".join([*lines[:line], rng.choice(lines + DEBRIS), *lines[line:]]),
            ]
        )
    return data


def told(summary):
    """All that an import tells the user."""
    return "\n".join([summary.read, *summary.notes, *summary.warnings])
