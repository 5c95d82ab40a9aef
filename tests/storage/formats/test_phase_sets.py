"""VCFs that are phased in separate sets, as read-backed phasers write them."""

import pytest

from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_chromosome

RECORDS = [  # chromosome, format, and two samples
    ("1", "GT:PS", "0|1:100", "0/1:."),
    ("1", "GT:PS", "1|0:100", "0|1:."),
    ("1", "GT:PS", "1|0:300", "1|0:300"),
    ("1", "GT", "0|1", "1|0"),
    ("2", "GT:PS", "1|0:500", "0|1:500"),
]


@pytest.mark.parametrize("kind", ["Integer", "String"])
def test_only_the_first_set_of_a_sample_on_a_chromosome_counts_as_phased(kind, tmp_path):
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        f'##FORMAT=<ID=PS,Number=1,Type={kind},Description="">',
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b",
        *(f"{name} {100 * i} m{i} A C . . . {' '.join(rest)}" for i, (name, *rest) in enumerate(RECORDS, 1)),
    ]
    (tmp_path / "sets.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    truth = import_truth(Source(path=tmp_path / "sets.vcf"), tmp_path / "t.zarr").truth
    assert read_chromosome(truth, "1").call_genotype_phased.T.tolist() == [[1, 1, 0, 0], [0, 1, 0, 1]]
    assert read_chromosome(truth, "2").call_genotype_phased.all()
