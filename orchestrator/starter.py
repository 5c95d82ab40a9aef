"""A first campaign for a user's genotypes."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from ..experiments.imputation import candidates
from ..experiments.imputation.candidates import Suggestion, Survey
from ..experiments.imputation.masks import RandomMask, design_random
from ..experiments.population import Population
from ..storage.errors import InputError
from ..storage.files import whole_file
from ..storage.formats.reading import source_files
from ..storage.importing import Source, import_truth
from ..storage.results import output_folder
from ..storage.text import counted
from .toml_files import at

_ENDINGS = re.compile(r"(\.(b?gz|txt|csv|tsv|xls[xm]|hmp|vcf|bcf|bed|ped|pgen|012|dat|zarr|vcz))+$", re.IGNORECASE)
_COMMENT_COLUMN = 32


def start_campaign(source: Source, out: Path | None, *, force: bool, tell: Callable[[str], None]) -> Path:
    """Write the campaign, and keep the imported genotypes where `run` will look for them."""
    name = re.sub(r"\W+", "_", _ENDINGS.sub("", source.path.resolve().name))[:60].strip("_") or "genotypes"
    out = out or Path(f"{name}.toml")
    if out.suffix != ".toml":
        raise InputError(f"--out {out}: a campaign file's name ends in .toml")
    if out.resolve() in {path.resolve() for path in source_files(source).values()}:
        raise InputError(f"--out {out}: is an input, and inputs are never written over; choose another name")
    if out.exists() and not force:
        raise InputError(f"{out}: exists already; add --force to replace it, or name another file with --out")
    try:
        with TemporaryDirectory(prefix=f".{out.stem}.", suffix=".partial", dir=out.parent) as scratch:
            summary = import_truth(source, Path(scratch, "truth.zarr"))
            for line in summary.lines():
                tell(line)
            seen = candidates.survey(summary.truth)
            with at(source.path):
                rate = next(candidates.scenarios(seen)).values["rate"]
                design_random(Population(summary.truth, tuple(seen.cm)), RandomMask(rate=rate))
            if seen.placed and (why := candidates.beagle_absence()):
                tell(f"Beagle is left out of the race: {why}.")
            text = "\n".join(_lines(name, _population(source, out, seen), seen))
            with whole_file(out) as file:
                file.write(text.encode())
            if not (kept := output_folder(out) / "truths" / f"{name}.zarr").exists():
                kept.parent.mkdir(parents=True, exist_ok=True)
                summary.truth.path.rename(kept)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}") from None
    except UnicodeEncodeError:
        raise InputError(f"{str(source.path)!r}: a campaign file cannot hold a path that is not UTF-8") from None
    return out


def _population(source: Source, out: Path, seen: Survey) -> Suggestion:
    values = {
        key: _path_from(out, value) if isinstance(value, Path) else value
        for key, value in source.model_dump(exclude_defaults=True).items()
    }
    if not seen.left_out:
        return Suggestion(values)
    comment = "to keep the race short; `apply` imputes the others too, with no ERR"
    return Suggestion(values | {"chromosomes": list(seen.cm)}, {"chromosomes": comment})


def _path_from(campaign: Path, path: Path) -> str:
    """A relative path stays relative, so that the two files can move together."""
    if path.is_absolute():
        return str(path)
    relative = os.path.relpath(path.parent.resolve() / path.name, campaign.parent.resolve())
    return f"./{relative}" if relative.startswith("~") else relative


def _lines(name: str, population: Suggestion, seen: Survey) -> Iterator[str]:
    truth = seen.truth
    markers = counted(max(rows.stop for rows in truth.chromosomes.values()), "marker")
    kind = "inbred" if seen.inbred else f"outbred and {'phased' if truth.phased else 'unphased'}"
    length = sum(cm[-1] - cm[0] for cm in seen.cm.values())
    density = f"one every {length / sum(seen.sizes):.2g} cM" if seen.placed else "with no positions"
    yield f"# {counted(len(truth.samples), 'sample')}, {kind}, with {truth.missing:.1%} of calls missing."
    yield f"# {markers}, {density}."
    yield "# Edit freely and run again: finished tasks are kept."
    race = {"replicates": "at most", "race": "settings that have clearly lost get no more replicates"}
    yield from _block(None, Suggestion({"seed": 1, "replicates": 30, "race": True}, race))
    yield from _block(tomli_w.dumps({"populations": {name: {}}}).strip(), population)
    for scenario in candidates.scenarios(seen):
        yield from _block("[[scenarios]]", scenario)
    for setting in candidates.settings(seen):
        yield from _block("[[settings]]", setting)


def _block(head: str | None, block: Suggestion) -> Iterator[str]:
    if head:
        yield head
    for key, value in block.values.items():
        line = f"{key} = {_literal(value)}"
        yield f"{line:<{_COMMENT_COLUMN}}  # {block.comments[key]}" if key in block.comments else line
    yield ""


def _literal(value: Any) -> str:
    if isinstance(value, list):  # tomli-w would give each item a line
        return f"[{', '.join(map(_literal, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").rstrip("\n")
