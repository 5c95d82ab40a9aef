"""Writing a bgzipped, indexed VCF. Workers write a chromosome each, and the driver joins them."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np
import pysam
from numpy.typing import NDArray

from ...disk.files import rename, sync
from ...genotypes import MISSING
from ..source import ABSENT, spans
from ..vcf import BGZF_END

FIELDS = """\
##INFO=<ID=ERR,Number=1,Type=Float,Description="Share of hidden calls that this setting got wrong in the campaign">
##INFO=<ID=ERR_N,Number=1,Type=Integer,Description="Hidden calls that ERR rests on">
##INFO=<ID=IMP,Number=0,Type=Flag,Description="The targets lacked this marker, so every call is imputed">
##INFO=<ID=R2,Number=1,Type=Float,Description="The algorithm's own estimate of the dosage r2 at an IMP marker">
##INFO=<ID=FILLED,Number=1,Type=Integer,Description="Missing calls that were filled at a marker of the targets">
##INFO=<ID=ALIGN,Number=1,Type=String,Description="How the targets' marker differed from the population's">
##INFO=<ID=AMBIG,Number=0,Type=Flag,Description="The alleles do not tell the strand, as at A/T and C/G markers">
##INFO=<ID=WAS,Number=1,Type=String,Description="Chromosome and position in the targets' file, of an unplaced marker">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected copies of each ALT allele">
"""

# What would end a field, or be taken for structure, in each place where users' text goes.
_NOT_IN_SAMPLE = re.compile(r"[\x00-\x1f]")
_NOT_IN_QUOTES = re.compile(r'[\x00-\x1f"\\]')
_NOT_IN_ID = re.compile(r"[\x00-\x20]")
_NOT_IN_ALLELE = re.compile(r"[\x00-\x20,]")
_NOT_IN_NAME = re.compile(r"""[\x00-\x20,;="'`\\<>()\[\]{}]|^[#*]""")


@dataclass(frozen=True)
class Records:
    """Whole chromosomes of the output, each in order of position."""

    chromosome: Sequence[str]
    position: NDArray[np.int64]
    marker_id: Sequence[str]
    alleles: Sequence[tuple[str, ...]]  # at least two; "" for one that has no name
    filters: Sequence[str]  # as the targets have them; "" for "."
    info: Sequence[str]
    genotype: NDArray[np.int16]  # (markers, samples, 2) indices into `alleles`, MISSING or ABSENT
    phased: NDArray[np.bool_]  # (markers, samples)
    dosage: NDArray[np.float32]  # (markers, samples) copies of the second allele; NaN where the call is not whole


def escaped(text: str, unsafe: re.Pattern[str] = _NOT_IN_NAME) -> str:
    """Percent-encoded where need be, as VCF 4.3 has it.

    >>> escaped("LG 1,a")
    'LG%201%2Ca'
    """
    return unsafe.sub(lambda match: quote(match[0], safe=""), text)


def index_of(path: Path) -> Path:
    """A CSI index, since the older TBI cannot hold the chromosomes of wheat or barley."""
    return path.with_name(f"{path.name}.csi")


def header(samples: Sequence[str], chromosomes: Iterable[str], filters: Iterable[str], about: Mapping[str, str]) -> str:
    """Write the header for records whose FILTER columns are among `filters`."""
    described = ",".join(f'{key}="{escaped(text, _NOT_IN_QUOTES)}"' for key, text in about.items())
    contigs = "".join(f"##contig=<ID={escaped(name)}>\n" for name in chromosomes)
    failures = sorted({name for text in filters for name in _filter_names(text)} - {"PASS"})
    declared = "".join(f'##FILTER=<ID={name},Description="As in the targets\' file">\n' for name in failures)
    names = "\t".join(escaped(sample, _NOT_IN_SAMPLE) for sample in samples)
    return (
        f"##fileformat=VCFv4.2\n##imputesweep=<ID=apply,{described}>\n{contigs}{declared}{FIELDS}"
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}\n"
    )


def _filter_names(text: str) -> list[str]:
    return [escaped(name) for name in text.split(";") if name]


def write_part(path: Path, records: Records) -> None:
    _write_bgzf(path, _lines(records))


def join_parts(out: Path, head: str, parts: Iterable[Path]) -> None:
    """`out` appears whole or not at all, and never beside another file's index."""
    with TemporaryDirectory(prefix=f".{out.name}.", suffix=".partial", dir=out.parent) as folder:
        first, whole = Path(folder, "header.gz"), Path(folder, "whole.vcf.gz")
        _write_bgzf(first, [head.encode()])
        with whole.open("wb") as file:
            for part in [first, *parts]:
                with part.open("rb") as source:
                    shutil.copyfileobj(source, file)
                file.truncate(file.seek(-len(BGZF_END), 1))
            file.write(BGZF_END)
        pysam.set_verbosity(1)  # htslib would warn of every unplaced marker's position 0
        pysam.tabix_index(str(whole), preset="vcf", csi=True)
        sync(whole)
        sync(index_of(whole))
        for stale in (index_of(out), out.with_name(f"{out.name}.tbi")):
            stale.unlink(missing_ok=True)
        rename(whole, out)
        rename(index_of(whole), index_of(out))


def _write_bgzf(path: Path, pieces: Iterable[bytes]) -> None:
    with pysam.BGZFile(str(path), "wb", None) as file:
        for piece in pieces:
            file.write(piece)


@cache
def _gt(first: int, second: int, phased: bool) -> str:
    alleles = ["." if allele < 0 else str(allele) for allele in (first, second)]
    return alleles[0] if second == ABSENT else ("|" if phased else "/").join(alleles)


_CODES = (ABSENT, MISSING, 0, 1)
_GT = np.array([f"\t{_gt(*call)}" for call in product(_CODES, _CODES, (False, True))], "S4")
_DS = np.array([*(f":{hundredths / 100:g}" for hundredths in range(201)), ":."], "S5")


def _lines(records: Records) -> Iterable[bytes]:
    for span in spans(*records.phased.shape):
        genotype = records.genotype[span]
        code = np.minimum(genotype, 1) - ABSENT
        cells = np.empty(genotype.shape[:2], [("gt", _GT.dtype), ("ds", _DS.dtype)])
        cells["gt"] = _GT[8 * code[..., 0] + 2 * code[..., 1] + records.phased[span]]
        cells["ds"] = _DS[np.nan_to_num(np.rint(100 * records.dosage[span].clip(0, 2)), nan=-1).astype(np.int16)]
        for row, calls, own in zip(range(span.start, span.stop), genotype, cells, strict=True):
            reference, *others = records.alleles[row]
            if len(others) > 1:  # these are never imputed, so DS would only repeat GT
                pairs = zip(calls.tolist(), records.phased[row].tolist(), strict=True)
                text = "\t".join(["GT", *(_gt(*call, phased) for call, phased in pairs)]).encode()
            elif others[0] or calls.max() > 0:
                text = b"GT:DS" + own.tobytes()
            else:
                others, text = ["."], b"GT" + own["gt"].tobytes()  # DS has a value for each ALT allele
            fixed = [
                escaped(records.chromosome[row]),
                str(records.position[row]),
                escaped(records.marker_id[row], _NOT_IN_ID) or ".",
                escaped(reference, _NOT_IN_ALLELE) or "N",
                ",".join(escaped(allele, _NOT_IN_ALLELE) or "<*>" for allele in others),
                ".",
                ";".join(_filter_names(records.filters[row])) or ".",
                records.info[row] or ".",
            ]
            yield b"%b\t%b\n" % ("\t".join(fixed).encode(), text.translate(None, b"\0"))
