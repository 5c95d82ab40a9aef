"""The header of an output VCF, in which the targets' own lines meet ours."""

from collections.abc import Collection, Iterator, Sequence

from ...metadata.genetic_maps import bare_name
from ..exchanging import COPIES, SHARES
from ..vcf_fields import PHASE_FIELDS
from ..vcf_header import GIVEN, OF_REF, Definition, Kind, definition, definitions, given_key
from ..vcf_names import ALLELES, ALLELES_LINE, NOT_IN_QUOTES, NOT_IN_SAMPLE, SAMPLE_KEYS, STAND_IN_LINE, escaped
from .header import Header, Info

SITE_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")

# INFO that imputation outdates, and that is counted again in each record that had it.
RECOUNTED = {
    "AC": '##INFO=<ID=AC,Number=A,Type=Integer,Description="Copies of each ALT allele in the calls">',
    "AN": '##INFO=<ID=AN,Number=1,Type=Integer,Description="Alleles in the calls">',
    "AF": '##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency of each ALT allele in the calls">',
    "MAF": '##INFO=<ID=MAF,Number=1,Type=Float,Description="Frequency of the second commonest allele in the calls">',
    "NS": '##INFO=<ID=NS,Number=1,Type=Integer,Description="Samples with a call">',
    "F_MISSING": '##INFO=<ID=F_MISSING,Number=.,Type=Float,Description="Share of samples with no call">',
}
# FORMAT that other programs would take to describe the output's calls: an earlier imputation's, and sets of phase.
SUPERSEDED = frozenset(["GT", "DS", "GP", "HDS", "AP", "AP1", "AP2", *PHASE_FIELDS])

_GT_LINE = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
_DS_LINE = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected copies of each ALT allele">'
_GP_LINE = '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probability of each genotype">'
_PS_LINE = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set, within which the phase holds">'
_REWRITTEN = ("contig", "FILTER", "INFO", "FORMAT", "SAMPLE", "PEDIGREE", "imputesweep", "fileformat")


def own_info_keys(info: Info) -> frozenset[str]:
    """List the keys of INFO that the output writes itself."""
    return frozenset([*info, *RECOUNTED, ALLELES])


def passed_key(key: str, own: Collection[str]) -> str:
    """Give the key under which a field of the targets is written, where the output has these of its `own`.

    >>> [passed_key(key, ["DS"]) for key in ("DP", "DS", "GIVEN_DS")]
    ['DP', 'GIVEN_DS', 'GIVEN_GIVEN_DS']
    """
    return GIVEN + key if given_key(key) in own else key


def filter_names(text: str) -> list[str]:
    """List the names in one of `variant_filters`."""
    return [escaped(name) for name in text.split(";") if name]


def header_text(header: Header) -> bytes:
    """Write the whole header."""
    lines = ["##fileformat=VCFv4.2", *site_lines(header), _GT_LINE]
    if header.has_dosages:
        lines.append(_DS_LINE)
    if header.has_probabilities:
        lines.append(_GP_LINE)
    if header.has_phase_sets:
        lines.append(_PS_LINE)
    lines += map(str, passed_fields(header, "FORMAT"))
    lines += map(str, _sample_lines(header))
    lines.append("\t".join([*SITE_COLUMNS, "FORMAT", *(escaped(sample, NOT_IN_SAMPLE) for sample in header.samples)]))
    return "".join(f"{line}\n" for line in lines).encode()


def site_lines(header: Header) -> Iterator[str]:
    """Yield the lines that say how the file was made, and that define what its first eight columns hold."""
    if header.about:
        described = ",".join(f'{key}="{escaped(text, NOT_IN_QUOTES)}"' for key, text in header.about.items())
        yield f"##imputesweep=<ID=apply,{described}>"
    for earlier in _one_of_each(definitions(header.header_lines, "imputesweep")):
        yield str(earlier.changed(ID=GIVEN + earlier.id))
    others = [line for line in header.header_lines if line[2:].partition("=")[0] not in _REWRITTEN]
    yield from dict.fromkeys([*others, STAND_IN_LINE])
    yield from map(str, contigs(header))
    yield from map(str, filters(header))
    for key, field in header.info.items():
        number = 0 if field.type == "Flag" else 1
        yield f'##INFO=<ID={key},Number={number},Type={field.type},Description="{field.description}">'
    yield ALLELES_LINE
    given = {field.id for field in definitions(header.header_lines, "INFO")}
    yield from (line for key, line in RECOUNTED.items() if key in given)
    yield from map(str, passed_fields(header, "INFO"))


def contigs(header: Header) -> list[Definition]:
    """Define the output's chromosomes, as the targets did where they have them, and then the targets' others."""
    given = {contig.id: contig for contig in _one_of_each(definitions(header.header_lines, "contig"))}
    names = [escaped(name) for name in header.chromosomes]
    own = {name: given.pop(name) for name in names if name in given}
    respelled = {bare_name(name): name for name in given}  # the output has the population's spelling
    for name in names:
        if name not in own:
            own[name] = given.pop(respelled.pop(bare_name(name), ""), Definition("contig", {"ID": name}))
    return [*(own[name].changed(ID=name) for name in names), *given.values()]


def filters(header: Header) -> list[Definition]:
    """Define every filter but PASS."""
    given = [line.changed(ID=escaped(line.id)) for line in definitions(header.header_lines, "FILTER")]
    used = sorted({name for text in header.filters for name in filter_names(text)})
    plain = [Definition("FILTER", {"ID": name, "Description": '"As in the targets\' file"'}) for name in used]
    return [line for line in _one_of_each([*given, *plain]) if line.id != "PASS"]


def passed_fields(header: Header, kind: Kind) -> list[Definition]:
    """Define the targets' fields, under the keys that they have in the output."""
    given = _one_of_each(definitions(header.header_lines, kind))
    if PHASE_FIELDS.isdisjoint(field.id for field in given):  # only with those does the given GT pass through
        given = [field for field in given if field.id != "GT"]
    of_ref = [
        field.changed(ID=OF_REF + field.id, Number="1", Description=f'"{field.id} of REF, which was the targets\' ALT"')
        for field in given
        if field.values.get("Number") == "A" and given_key(field.id) not in SHARES | COPIES
    ]
    own = own_info_keys(header.info) if kind == "INFO" else SUPERSEDED
    return [field.changed(ID=passed_key(field.id, own)) for field in _one_of_each([*given, *of_ref])]


def _one_of_each(lines: Sequence[Definition]) -> list[Definition]:
    """Keep the first definition of each name. Where files disagree on a field, it is declared so as to hold all."""
    kept: dict[str, Definition] = {}
    for line in lines:
        first = kept.setdefault(line.id, line)
        for key, widest in (("Number", "."), ("Type", "String")):
            if key in first.values and first.values[key] != line.values.get(key):
                first = kept[line.id] = first.changed(**{key: widest})
    return list(kept.values())


def _sample_lines(header: Header) -> Iterator[Definition]:
    """Define the samples of which anything is known. What else the targets' lines said of them is kept."""
    columns = header.sample_columns()
    for kind in ("SAMPLE", "PEDIGREE"):
        lines = {}
        for text in header.header_lines:
            if text.startswith(f"##{kind}=") and (line := definition(text)):
                lines.setdefault(line.id.strip('"') or text, line)
        for heading, cells in columns.items():
            own_kind, key = SAMPLE_KEYS[heading]
            for sample, cell in zip(map(escaped, header.samples), cells, strict=True):
                if cell and own_kind == kind:
                    line = lines.get(sample) or Definition(kind, {"ID": sample})
                    lines[sample] = line.changed(**{key: escaped(cell)})
        yield from lines.values()
