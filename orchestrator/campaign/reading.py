"""Making a campaign from plain values, such as those of a TOML file. All that needs no genotypes is checked here."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...experiments.contract.algorithm import Method
from ...experiments.contract.functions import carry
from ...experiments.contract.parameters import Parameters, validate
from ...experiments.contract.study import Study
from ...experiments.populations.curation import Curation
from ...experiments.populations.simulate import SIMULATIONS
from ...experiments.statistics.objectives import checked_objective
from ...experiments.statistics.racing import FEWEST_FOR_FRESH
from ...experiments.studies import STUDIES
from ...storage.errors import InputError, at, check_keys
from ...storage.formats.source import SOURCE_KEYS, Source
from ...storage.metadata.phenotypes import PhenotypeFile
from ...storage.results.folder import output_folder
from .grids import Grid, read_grid
from .model import Campaign, FromFile, Options, ScenarioRequest, SettingRequest, Simulated, check_size
from .searches import SearchOptions, SearchRequest, read_search
from .toml_files import look_up, plain_keys, read_toml


@dataclass(frozen=True)
class _Block:
    """One table of scenarios or settings, whose lists of values are not yet expanded."""

    place: str
    name: str  # of the mask or the algorithm
    model: type[Parameters]
    grid: Grid
    populations: tuple[str, ...] = ()
    short_name: str | None = None  # of the scenarios

    def expand(self, folder: Path) -> list[Parameters]:
        with at(self.place):
            return [validate(self.model, values, folder) for values in self.grid]


@dataclass(frozen=True)
class _SettingBlock:
    """A table of settings that is a grid, and what pairs its algorithm with parameters."""

    block: _Block
    method: Callable[[Parameters], Method[object, Any]]

    @property
    def size(self) -> int:
        return self.block.grid.size


def read_campaign(path: Path) -> Campaign:
    """Read a campaign file. The results of `maize.toml` are in `maize.out` beside it."""
    with at(path):
        text, _ = read_toml(path)
        if path.suffix == ".out":
            raise InputError("a campaign's folder is named NAME.out, so its file needs another ending, such as .toml")
    return campaign_in(path, text)


def campaign_in(path: Path, text: str) -> Campaign:
    """Read a campaign file as it was when it had this text."""
    with at(path):
        values = plain_keys(tomllib.loads(text))
        campaign = build(values, text, home=path.absolute().parent, folder=output_folder(path).absolute())
    return replace(campaign, file=path)


def build(
    top: Mapping[str, Any], text: str, *, home: Path, folder: Path, functions: Mapping[int, Any] | None = None
) -> Campaign:
    """Check a campaign's values. `functions` are the user's own algorithms, by their blocks' numbers from 1."""
    if "search" in top:
        raise InputError("search belongs in the [[settings]] block whose parameters it is to search")
    check_keys(top, [*Options.model_fields, "study", "populations", "scenarios", "settings", "prices"])
    _, study = look_up("study", top.get("study", "imputation"), STUDIES)
    options = _read_options(top, study)
    populations = _read_populations(top.get("populations"), home, options.seed)
    masks = [_scenario_block(*block, study, list(populations)) for block in _blocks(top, "scenarios")]
    algorithms = [
        _setting_block(*block, study, (functions or {}).get(number), home)
        for number, block in enumerate(_blocks(top, "settings"), 1)
    ]
    searches = tuple(block for block in algorithms if isinstance(block, SearchRequest))
    if searches:
        options = _with_race(options)
    n_scenarios = sum(block.grid.size * len(block.populations) for block in masks)
    check_size(n_scenarios, sum(block.size for block in algorithms), options.replicates)
    scenarios = [
        ScenarioRequest(block.place, population, block.name, parameters, block.short_name)
        for block in masks
        for population in block.populations
        for parameters in block.expand(home)
    ]
    settings = [request for block in algorithms for request in _listed_settings(block, home)]
    settings += _added_settings(study, scenarios, settings)
    prices = _read_prices(top["prices"], study) if "prices" in top else None
    return Campaign(
        study,
        options,
        populations,
        tuple(scenarios),
        tuple(settings),
        text,
        home,
        folder,
        prices=prices,
        searches=searches,
    )


def _read_options(top: Mapping[str, Any], study: Study) -> Options:
    options = validate(Options, {key: top[key] for key in Options.model_fields if key in top})
    given = options.objective if "objective" in top else study.objective
    objective = checked_objective(given, study.objectives, [*study.scores, "cpu_seconds"])
    return options.model_copy(update={"objective": objective})


def _with_race(options: Options) -> Options:
    """Turn the race on for a campaign with a search, which needs it."""
    if "race" in options.model_fields_set and not options.race:
        raise InputError("race = false, but a search always ends in a race; leave `race` out")
    if options.replicates < FEWEST_FOR_FRESH:
        raise InputError(
            f"replicates = {options.replicates}, but a search needs {FEWEST_FOR_FRESH} or more to confirm its winner "
            "on fresh ones; most of its settings run only 2"
        )
    return options.model_copy(update={"race": True})


def _listed_settings(given: _SettingBlock | SearchRequest, home: Path) -> list[SettingRequest]:
    """List the settings that a block asks for outright. Of a search, that is the one which it starts from."""
    if isinstance(given, SearchRequest):
        return [SettingRequest(given.place, given.start)]
    return [SettingRequest(given.block.place, given.method(parameters)) for parameters in given.block.expand(home)]


def _read_prices(table: Any, study: Study) -> Parameters:
    with at("[prices]"):
        if study.prices is None:
            raise InputError(f"the {study.name} study takes no prices")
        return validate(study.prices, plain_keys(table))


def _added_settings(
    study: Study, scenarios: Sequence[ScenarioRequest], settings: Sequence[SettingRequest]
) -> list[SettingRequest]:
    """List the baselines that the study adds to those in the file. The plan drops any that is there twice."""
    if study.added_settings is None:
        return []
    methods = study.added_settings([one.parameters for one in scenarios], [one.method for one in settings])
    return [SettingRequest(f"the baseline of {method.name}", method) for method in methods]


def _read_populations(tables: Any, folder: Path, seed: int) -> dict[str, FromFile | Simulated]:
    if not tables or not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError('each population needs a named table: [populations.NAME], and under it path = "FILE"')
    populations = {}
    for name, table in tables.items():
        with at(f"[populations.{name}]"):
            check_population_name(name)
            if name.casefold() in map(str.casefold, populations):
                raise InputError("the name differs from another population's in letter case alone")
            populations[name] = _read_population(plain_keys(table), folder, seed)
    return populations


def check_population_name(name: str) -> None:
    """Refuse a name that a folder cannot have."""
    if not re.fullmatch(r"[^._/\\][^/\\]{0,59}", name) or not name.isprintable() or name == "zarr.json":
        raise InputError("the name becomes a folder's: use up to 60 characters, no slash, and no . or _ first")


def _read_population(table: dict[str, Any], folder: Path, seed: int) -> FromFile | Simulated:
    seed = validate(Options, {"seed": table.pop("seed", seed)}, folder).seed
    curation = validate(Curation, {key: table.pop(key) for key in Curation.model_fields if key in table}, folder)
    if "simulate" in table:
        if "path" in table:
            raise InputError("give `path` or `simulate`, not both")
        name, recipe = look_up("population to simulate", table.pop("simulate"), SIMULATIONS)
        if "repeats" in curation.model_fields_set:
            raise InputError("repeats cannot apply to a simulated population, which has none")
        if recipe.afresh and (keys := curation.model_dump(exclude_defaults=True)):
            raise InputError(f"{min(keys)} cannot apply to a population that is drawn afresh for each replicate")
        return Simulated(name, validate(recipe.parameters, table, folder), curation, seed)
    known = [*SOURCE_KEYS, *Curation.model_fields, *PhenotypeFile.model_fields]
    check_keys(table, [*known, "chromosomes", "simulate", "seed"])
    chromosomes = _names("chromosomes", table.pop("chromosomes")) if "chromosomes" in table else None
    about_phenotypes = {key: table.pop(key) for key in PhenotypeFile.model_fields if key in table}
    phenotypes = validate(PhenotypeFile, about_phenotypes, folder) if about_phenotypes else None
    return FromFile(validate(Source, table, folder), chromosomes, curation, seed, phenotypes)


def _names(key: str, given: Any) -> tuple[str, ...]:
    if given == []:
        raise InputError(f"{key} = [] lists no value")
    return tuple(map(str, given if isinstance(given, list) else [given]))


def _blocks(top: Mapping[str, Any], key: str) -> list[tuple[str, Any]]:
    given = top.get(key)
    if not given:
        raise InputError(f"needs at least one [[{key}]] block")
    return [(f"[[{key}]] block {i}", block) for i, block in enumerate(given if isinstance(given, list) else [given], 1)]


def _block_table(block: Any) -> dict[str, Any]:
    table = plain_keys(block)
    if strays := table.keys() & Options.model_fields:
        raise InputError(f"{min(strays)} belongs at the top of the file, above the first [table]")
    return table


def _scenario_block(place: str, block: Any, study: Study, populations: list[str]) -> _Block:
    with at(place):
        table = _block_table(block)
        if "search" in table:
            raise InputError("search belongs in a [[settings]] block; scenarios are not searched")
        short_name = _short_name(table.pop("name")) if "name" in table else None
        if "mask" not in table:
            check_keys(
                table, ["mask", "population", *(key for m in study.masks.values() for key in m.parameters.model_fields)]
            )
        name, mask = look_up("mask", table.pop("mask", None), study.masks)
        check_keys(table, [*mask.parameters.model_fields, "base", "population", "name"], "parameter")
        chosen = _names("population", table.pop("population", populations))
        check_keys(chosen, populations, "population")
        return _Block(place, name, mask.parameters, read_grid(table, mask.parameters), chosen, short_name)


def _short_name(given: Any) -> str:
    name = str(given).strip()
    if isinstance(given, list | dict) or not 0 < len(name) <= 60 or not name.isprintable():
        raise InputError(f"name = {given!r}: should be one line of up to 60 characters")
    return name


def _setting_block(place: str, block: Any, study: Study, function: Any, home: Path) -> _SettingBlock | SearchRequest:
    with at(place):
        table = _block_table(block)
        if "algorithm" not in table:
            check_keys(
                table,
                ["algorithm", "search", *(key for a in study.algorithms.values() for key in a.parameters.model_fields)],
            )
        if isinstance(table.get("algorithm"), list):
            raise InputError("give each algorithm a [[settings]] block of its own")
        name = table.pop("algorithm", None)
        if function is None:
            name, algorithm = look_up("algorithm", name, study.algorithms)
            method = partial(Method, name, algorithm)
        else:
            carried = carry(function, study)
            algorithm, method = carried.algorithm, carried.method
    with at(place := f"{place} ({name})"):
        model = algorithm.parameters
        if _asks_for_search(table, model):
            return read_search(place, table, model, method, home)
        return _SettingBlock(_Block(place, name, model, read_grid(table, model)), method)


def _asks_for_search(table: Mapping[str, Any], model: type[Parameters]) -> bool:
    """Tell a search from a block whose algorithm or command has a parameter of its own by that name."""
    own = [key for key in SearchOptions.model_fields if key in model.model_fields or f"{{{key}}}" in str(table)]
    return any(key in table and key not in own for key in SearchOptions.model_fields)
