"""Writing BCF, which pysam's copy of bcftools converts from the VCF. Its parts are those of a bgzipped VCF."""

from collections.abc import Sequence
from pathlib import Path

from ...genotypes import Genotypes
from ...messages import log
from . import vcf
from .header import Header
from .names import check_positions


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what a BCF cannot hold."""
    check_positions(markers, "BCF")


def join_parts(out: Path, header: Header, parts: Sequence[Path], index: Path) -> None:
    """Write the header and the parts as one BCF, and index it if htslib can."""
    import pysam.bcftools  # pysam's own VariantFile would add END to records with symbolic alleles

    text = out.with_name(f"{out.name}.vcf.gz")
    vcf.join_parts(text, header, parts)
    pysam.set_verbosity(0)  # its failures are put in our own words
    try:
        pysam.bcftools.view("--no-version", "-Ob", "-o", str(out.absolute()), str(text.absolute()), catch_stdout=False)
    except pysam.SamtoolsError as error:
        raise OSError(" ".join(str(error.value).split())) from None
    text.unlink()
    try:
        pysam.bcftools.index("-o", str(index.absolute()), str(out.absolute()))
    except pysam.SamtoolsError:
        index.unlink(missing_ok=True)
        log.warning(
            f"{out.name} is whole but has no index. htslib makes none for a BCF with several unplaced markers, "
            "or with positions far past the lengths of its contigs; a .vcf.gz has one."
        )
