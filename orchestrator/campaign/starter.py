"""A first campaign for a user's genotypes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from ...experiments.studies.imputation import starter
from ...experiments.studies.imputation.starter import Suggestion, Survey
from ...storage.disk.outputs import check_outputs, write_output, writing
from ...storage.errors import InputError, at
from ...storage.formats.reading import source_files
from ...storage.formats.source import Source
from ...storage.results.folder import output_folder, truth_path
from ...storage.truths.importing import import_truth

_ENDINGS = re.compile(r"(\.(b?gz|txt|csv|tsv|xls[xm]|hmp|vcf|bcf|bed|ped|pgen|012|dat|zarr|vcz))+$", re.IGNORECASE)
_COMMENT_COLUMN = 32


def start_campaign(source: Source, out: Path | None, *, force: bool) -> Path:
    """Write the campaign, and keep the imported genotypes where `run` will look for them."""
    name = re.sub(r"\W+", "_", _ENDINGS.sub("", source.path.resolve().name))[:60].strip("_") or "genotypes"
    out = out or Path(f"{name}.toml")
    if out.suffix != ".toml":
        raise InputError(f"--out {out}: a campaign file's name ends in .toml")
    check_outputs([out], source_files(source).values(), force=force)
    try:
        with writing(out), TemporaryDirectory(prefix=f".{out.stem}.", suffix=".partial", dir=out.parent) as scratch:
            summary = import_truth(source, Path(scratch, "truth.zarr"))
            summary.log()
            with at(source.path):
                seen = starter.survey(summary.truth)
            text = "\n".join(_lines(name, _population(source, out, seen), seen))
            write_output(out, text.encode())
            if not (kept := truth_path(output_folder(out), name)).exists():
                kept.parent.mkdir(parents=True, exist_ok=True)
                summary.truth.path.rename(kept)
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
    """Write a path as the campaign file should hold it. A relative one stays so, and the two can move together."""
    if path.is_absolute():
        return str(path)
    relative = os.path.relpath(path.parent.resolve() / path.name, campaign.parent.resolve())
    return f"./{relative}" if relative.startswith("~") else relative


def _lines(name: str, population: Suggestion, seen: Survey) -> Iterator[str]:
    yield from (f"# {sentence}" for sentence in starter.describe(seen))
    yield "# Edit freely and run again: finished tasks are kept."
    race = {"replicates": "at most", "race": "settings that have clearly lost get no more replicates"}
    yield from _block(None, Suggestion({"seed": 1, "replicates": 30, "race": True}, race))
    yield from _block(tomli_w.dumps({"populations": {name: {}}}).strip(), population)
    for scenario in starter.scenarios(seen):
        yield from _block("[[scenarios]]", scenario)
    for setting in starter.settings(seen):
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
