"""Random genotypes, written as a table in a random layout and coding, with random annotation."""

import random
from dataclasses import dataclass

import numpy as np

from genotype_files import delimited

POPULATIONS = ("outbred", "rare variants", "inbred", "doubled haploid", "RIL", "F2", "backcross")
IUPAC = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}

# The spellings of 0, 1 and 2 copies, and the marks for a missing call that go with them.
# "{a}" and "{b}" are a marker's own alleles.
USUAL = {
    "0/1/2": (["0", "1", "2"], ["NA", "", ".", "9", "-9"]),
    "decimals": (["0.0", "1.0", "2.0"], ["", "NaN"]),
    "-1/0/1": (["-1", "0", "1"], ["NA", ""]),
    "as in VCF": (["0/0", "0/1", "1/1"], ["./."]),
    "AHB": (["A", "H", "B"], ["-", "NA", "U", "N"]),
    "AA AB BB": (["AA", "AB", "BB"], ["NC", "--", "NoCall"]),
    "two bases": (["{a}{a}", "{a}{b}", "{b}{b}"], ["NN", "--", "00", "NA"]),
    "slashes": (["{a}/{a}", "{b}/{a}", "{b}/{b}"], ["./.", "---", "NA"]),
    "one base": (["{a}", "{a}/{b}", "{b}"], ["-", "N", "FAIL"]),
    "IUPAC": (["{a}", "{both}", "{b}"], ["N", "-"]),
    "KASP": (["{a}:{a}", "{b}:{a}", "{b}:{b}"], ["?", "Uncallable"]),
}
MISLEADING = {
    "B H D": (["B", "H", "D"], ["-", "U"]),
    "B H C": (["B", "H", "C"], ["-"]),
    "B H N": (["B", "H", "N"], ["-"]),
    "X H Y": (["X", "H", "Y"], ["-"]),
    "A X B": (["A", "X", "B"], ["-"]),
    "L H C": (["L", "H", "C"], ["-"]),
    "R H S": (["R", "H", "S"], ["-"]),
    "SS SB BB": (["SS", "SB", "BB"], ["-"]),
    "NN NB BB": (["NN", "NB", "BB"], ["-"]),
    "AA Aa aa": (["AA", "Aa", "aa"], ["-"]),
    "1/2/3": (["1", "2", "3"], ["NA", "0"]),
    "0/0.5/1": (["0", "0.5", "1"], ["NA"]),
    "5 is missing": (["0", "1", "2"], ["5"]),
    "a word is missing": (["A", "H", "B"], ["NoData"]),
}
# These use the very numbers of another coding, so only their frequencies tell, and only in a table of some size.
DISGUISED = {
    "0/2/1": (["0", "2", "1"], ["-"]),
    "1/2": (["1", "", "2"], ["0"]),
    "0/1": (["0", "", "1"], ["-1"]),
    "-1 is missing": (["0", "1", "2"], ["-1"]),
}
TWO_GENOTYPES = ["doubled haploid", "pure lines"]
DISGUISES = {"0/2/1": ["outbred", "inbred", "RIL", "F2"], "1/2": TWO_GENOTYPES, "0/1": TWO_GENOTYPES}
# How two names may differ, where each stands over one allele of a call.
HALVES = ["{}_1 {}_2", "{}a {}b", "{} {}.1", "{}_allele1 {}_allele2", "{}-Top {}-Bottom", "hap1_{} hap2_{}"]
ONE_ALLELE = [(["{a}", "{b}"], "0"), (["A", "B"], "-"), (["1", "2"], "0"), (["0", "1"], "NA")]
ALLELE_HEADINGS = ["allele0 allele1", "RefBase SNPBase", "Ancestral Derived", "FAM HEX", "Favourable", "Nt1"]


@dataclass(frozen=True)
class RandomTable:
    about: str
    usual: bool  # its coding, names and annotation are ordinary ones
    files: dict  # as `genotype_files.save` takes them
    options: dict | None  # that leave nothing to guess; None if the table can only be refused
    samples: list[str]
    markers: list[str]
    counts: np.ndarray  # (markers, samples); -1 if missing
    bases: list[str] | None  # each marker's two alleles, where the calls spell them


def genotypes(rng, population, markers, samples, missing):
    frequency = rng.uniform(0.05, 0.95, (markers, 1))
    if population == "rare variants":
        frequency = rng.beta(0.5, 8, (markers, 1))
    if population in ("doubled haploid", "RIL", "F2", "backcross"):
        crossovers = rng.random((2, markers, samples)) < 0.15
        crossovers[:, 0] = rng.random((2, samples)) < 0.5
        first, second = crossovers.cumsum(axis=1) % 2
    else:
        first, second = (rng.random((2, markers, samples)) < frequency).astype(int)
    if population in ("inbred", "RIL"):
        second = np.where(rng.random(first.shape) < 0.95, first, second)
    second = {"doubled haploid": first, "pure lines": first, "backcross": 0}.get(population, second)
    return np.where(rng.random(first.shape) < missing, -1, first + second)


def sample_names(choose, size):
    pattern = choose.choice(["S{:03}", "{}", "line_{}", "A{}", "20{:02}-b"])
    return [pattern.format(number) for number in range(1, size + 1)]


def marker_annotation(choose, markers, bases):
    """Sets of columns, each a list of a heading and its cells."""

    def column(heading, values):
        return [heading, *(choose.choice(values) for _ in markers)]

    def alleles(first, second):
        return [[first, *(pair[0] for pair in bases)], [second, *(pair[1] for pair in bases)]]

    places = [["chr", *("1" for _ in markers)], ["pos", *(str(1000 * n) for n in range(1, len(markers) + 1))]]
    return [
        places,
        choose.choice([alleles("REF", "ALT"), alleles("A1", "A2"), alleles("Allele_X", "Allele_Y")]),
        [column("strand", "+-")],
        [column("MAF", ["0", "0.25", "0.5"])],
        [column("Gene", ["wx", "sh2", "unknown gene"])],
        [column("GenTrain", ["77.1", "93.5"])],
        [column("Notes", [""])],
    ]


def sample_annotation(choose, samples):
    def column(heading, values):
        return [[heading, *(choose.choice(values) for _ in samples)]]

    return [
        column("Sex", "12"),
        column("Family", "AB"),
        column("Origin", ["Peru", "Chile"]),
        column("Yield", ["71.5", "80.2"]),
        column("Treatment", "01"),
        column("Comment", [""]),
    ]


def table_of_alleles(seed):
    """A table with a cell for each allele, where either the samples or the markers come in pairs."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    counts = genotypes(rng, "outbred", choose.choice([3, 8, 30]), choose.choice([4, 10, 30]), choose.choice([0, 0.1]))
    (spellings, mark), halves = choose.choice(ONE_ALLELE), choose.choice(HALVES)
    spelled = np.array([*(spelling.format(a="C", b="T") for spelling in spellings), mark])
    alleles = spelled[np.stack([counts >> 1, (counts + (counts > 0)) >> 1], axis=-1)]
    sides = [
        ("marker", [f"m{number}" for number in range(len(counts))]),
        ("sample", sample_names(choose, counts.shape[1])),
    ]
    if choose.random() < 0.5:
        sides, alleles = sides[::-1], alleles.transpose(1, 0, 2)
    (down, whole), (across, paired) = sides
    header = [half.format(name) for name in paired for half in halves.split()]
    rows = [[down, *header], *([name, *cells.ravel()] for name, cells in zip(whole, alleles, strict=True))]
    if choose.random() < 0.5:
        rows = list(zip([across, *header], *rows[1:], strict=True))
    about = f"seed {seed}: {across}s as {halves}, alleles as {spellings}"
    return RandomTable(about, False, {"path": ("g.txt", delimited(rows))}, None, [], [], counts, None)


def random_table(seed):
    if seed % 20 == 0:
        return table_of_alleles(seed)
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    family = choose.choices([USUAL, MISLEADING, DISGUISED], [14, 4, 2])[0]
    coding = choose.choice(list(family))
    spellings, marks = family[coding]
    population, missing = choose.choice(POPULATIONS), choose.choice([0, 0.03, 0.1, 0.6])
    size = choose.choice([3, 8, 30, 60]), choose.choice([4, 10, 30, 60])
    if family is DISGUISED:
        common_marks = [0.2, 0.4] if coding in ("1/2", "0/1") else []
        size, missing = (60, 60), choose.choice([0.01, 0.05, *common_marks])
        population = choose.choice(DISGUISES.get(coding, POPULATIONS))
    elif family is MISLEADING:
        size, population = (max(size[0], 8), max(size[1], 10)), choose.choice(["outbred", "F2"])
    # One base for each marker is spelled like an inbred line, and only a table of some size shows the difference.
    lists_alleles = coding in ("one base", "IUPAC") and choose.random() < 0.5
    if lists_alleles:
        size, population, missing = (60, 30), choose.choice(["inbred", *TWO_GENOTYPES]), 0.1
    counts = genotypes(rng, population, *size, missing)

    prefix = choose.choice(["m", "rs", "snp", "AX-"])
    markers = [f"{prefix}{100 + number}" for number in range(size[0])]
    samples = sample_names(choose, size[1])
    odd_name = choose.random() < 0.1
    if odd_name:
        samples[choose.choice([0, 1, -1])] = choose.choice(["Major", "Ref", "Het", "Steptoe", "Center", "NA"])
    bases = [choose.choice(list(IUPAC)) for _ in markers]
    mark = choose.choice(marks)
    cells = [
        [[*spellings, mark][count].format(a=pair[0], b=pair[1], both=IUPAC[pair]) for count in row]
        for pair, row in zip(bases, counts.tolist(), strict=True)
    ]

    in_rows = choose.random() < 0.5
    if in_rows:
        names, annotation = [choose.choice(["sample", "taxa", "ID", ""]), *samples], sample_annotation(choose, samples)
        calls = [[marker, *row] for marker, row in zip(markers, cells, strict=True)]
    else:
        names = [choose.choice(["marker", "SNP", "ID", ""]), *markers]
        annotation = marker_annotation(choose, markers, bases)
        calls = [[sample, *own] for sample, own in zip(samples, zip(*cells, strict=True), strict=True)]
    before, after = [], []
    for columns in choose.sample(annotation, choose.choice([0, 0, 1, 2, 4])):
        choose.choice([before, before, after]).extend(columns)
    if lists_alleles and not in_rows:
        headings = choose.choice(ALLELE_HEADINGS).split()
        choose.choice([before, after]).extend([h, *(pair[i] for pair in bases)] for i, h in enumerate(headings))
    rows = list(zip(names, *before, *calls, *after, strict=True))
    title = choose.choice(["", "", "", "# exported in May\n"])
    files = {"path": ("g.txt", title + delimited(rows, choose.choice("\t,;")))}
    unit = None
    if (names[0] in ("ID", "") and prefix == "m") or choose.random() < 0.3:
        unit, step = choose.choice([("bp", 1000)] * 6 + [("cM", 7), ("rank", 1)])
        places = [[marker, 1, step * number] for number, marker in enumerate(markers, 1)]
        files["map"] = ("map.txt", delimited([["marker", "chr", "pos"], *places]))

    own_bases = "{a}" in spellings[0]
    options = {
        "format": "table",
        "map_unit": unit,
        "samples_in": "rows" if in_rows else "columns",
        "call_columns": f"{len(before) + 2}-{len(before) + len(calls) + 1}",
    }
    if own_bases:
        options["coding"] = "letters"
    else:
        meanings = zip([*spellings, mark], ["0", "1", "2", "NA"], strict=True)
        options["calls"] = ",".join(f"{spelling}={meaning}" for spelling, meaning in meanings if spelling)
    about = f"seed {seed}: {population}, {coding}, {mark!r} for {missing:.0%} missing, {size[0]} x {size[1]}"
    usual = family is USUAL and not (odd_name or lists_alleles) and unit in (None, "bp")
    return RandomTable(about, usual, files, options, samples, markers, counts, bases if own_bases else None)
