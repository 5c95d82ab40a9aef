"""A first campaign for a user's genotypes."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from ...experiments.studies.imputation import first_scenarios, starter
from ...experiments.studies.imputation.first_scenarios import Suggestion
from ...experiments.studies.imputation.starter import Survey
from ...storage.disk.outputs import check_outputs, write_output, writing
from ...storage.errors import InputError, at
from ...storage.formats.reading import TABLE_OPTIONS, read_source, source_files
from ...storage.formats.source import Source
from ...storage.messages import log
from ...storage.results.folder import output_folder, truth_path
from ...storage.truths.importing import fingerprint, import_truth

_COMMENT_COLUMN = 32


def start_campaign(source: Source, out: Path | None, *, force: bool, targets: Sequence[Source] = ()) -> Path:
    """Write the campaign, and keep the imported genotypes where `run` will look for them.

    Its scenarios imitate the `targets`, if there are any.
    """
    name = re.sub(r"\W+", "_", source.parts[0].stems[0])[:60].strip("_") or "genotypes"
    out = out or Path(f"{name}.toml")
    if out.suffix != ".toml":
        raise InputError(f"--out {out}: a campaign file's name ends in .toml")
    check_outputs([out], [path for one in (source, *targets) for path in source_files(one).values()], force=force)
    source = _without_targets_options(source, targets)
    try:
        with writing(out), TemporaryDirectory(prefix=f".{out.stem}.", suffix=".partial", dir=out.parent) as scratch:
            summary = import_truth(source, Path(scratch, "truth.zarr"))
            summary.account.log()
            summary.keep_account()
            seen = starter.survey(summary.truth)
            files = [_self_contained(one, out) for one in targets]
            with at(source.name):
                scenarios = first_scenarios.scenarios(seen.population, files)
            write_output(out, "\n".join(_lines(name, _population(source, seen), scenarios, seen, out)).encode())
            if not (kept := truth_path(output_folder(out), name)).exists():
                kept.parent.mkdir(parents=True, exist_ok=True)
                summary.truth.path.rename(kept)
    except UnicodeEncodeError:
        raise InputError(f"{source.name!r}: a campaign file cannot hold a path that is not UTF-8") from None
    return out


def _self_contained(targets: Source, campaign: Path) -> Path:
    """Name a file that a scenario can read with no options: the targets' own, or else an import of it."""
    if targets == Source(path=targets.path) or (targets.map is None and _is_read_unaided(targets)):
        return targets.path
    store = campaign.with_name(f"{campaign.stem}.{targets.stems[0]}.{fingerprint(targets)[:6]}.zarr")
    log.info(import_truth(targets, store).read)
    log.info(f"Kept them as {store}, which the campaign reads.")
    return store


def _is_read_unaided(targets: Source) -> bool:
    """Tell whether the options were meant for the population alone: these targets refuse them, and need none."""
    return not _opens(targets) and _opens(Source(path=targets.path))


def _without_targets_options(source: Source, targets: Sequence[Source]) -> Source:
    """Drop the options of a table where they were meant for the targets alone, since the population refuses them."""
    plain = source.model_copy(update={name: Source.model_fields[name].default for name in TABLE_OPTIONS})
    return plain if plain != source and any(map(_opens, targets)) and not _opens(source) and _opens(plain) else source


def _opens(source: Source) -> bool:
    try:
        next(read_source(source).blocks, None)
    except InputError:
        return False
    return True


def _population(source: Source, seen: Survey) -> Suggestion:
    block = Suggestion(source.as_given())
    if not seen.left_out:
        return block
    return block.plus("chromosomes", list(seen.cm), "to keep the race short; `apply` imputes the others too")


def _path_from(campaign: Path, path: Path) -> str:
    """Write a path as the campaign file should hold it. A relative one stays so, and the two can move together."""
    if path.is_absolute():
        return str(path)
    relative = os.path.relpath(path.parent.resolve() / path.name, campaign.parent.resolve())
    return f"./{relative}" if relative.startswith("~") else relative


def _lines(
    name: str, population: Suggestion, scenarios: Sequence[Suggestion], seen: Survey, campaign: Path
) -> Iterator[str]:
    yield from (f"# {_printable(sentence)}" for sentence in starter.describe(seen))
    yield "# Edit freely and run again: finished tasks are kept."
    race = {"replicates": "at most", "race": "settings that have clearly lost get no more replicates"}
    yield from _block(None, Suggestion({"seed": 1, "replicates": 30, "race": True}, race), campaign)
    yield from _block(tomli_w.dumps({"populations": {name: {}}}).strip(), population, campaign)
    for scenario in scenarios:
        yield from _block("[[scenarios]]", scenario, campaign)
    for setting in starter.settings(seen):
        yield from _block("[[settings]]", setting, campaign)


def _printable(comment: str) -> str:
    """Keep a comment on its line, although it may hold the names of files."""
    return "".join(letter if letter.isprintable() else " " for letter in comment)


def _block(head: str | None, block: Suggestion, campaign: Path) -> Iterator[str]:
    if head:
        yield head
    for key, value in block.values.items():
        line = f"{key} = {_literal(value, campaign)}"
        yield f"{line:<{_COMMENT_COLUMN}}  # {block.comments[key]}" if key in block.comments else line
    yield ""


def _literal(value: Any, campaign: Path) -> str:
    if isinstance(value, list):  # tomli-w would give each item a line
        return f"[{', '.join(_literal(item, campaign) for item in value)}]"
    if isinstance(value, Path):
        value = _path_from(campaign, value)
    return tomli_w.dumps({"value": value}).removeprefix("value = ").rstrip("\n")
