"""A campaign that is made in Python, from the values that a campaign file would hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...experiments.contract.functions import is_users_algorithm, name_of
from ...storage.errors import InputError, at
from ...storage.formats.in_memory import is_in_memory, save_genotypes, with_tables_saved
from ...storage.results.folder import INPUTS
from . import model
from .reading import build, check_population_name
from .toml_files import as_toml, plain_keys


class Campaign(model.Campaign):
    """Populations, the scenarios to try on them, and the settings to compare.

    It takes the keys of a campaign file, as a dictionary, as keywords or both, and has the same results as that file.
    Python allows two things more. A population may be an array, a DataFrame or a Dataset, alone or under the key
    `genotypes`. And an `algorithm` may be a function of your own, or an `Algorithm`.

    `folder` is for the results. By default it is named after the populations, as in `imputesweep-herd.out`. Relative
    paths start from the working directory. Bad values raise InputError.

    >>> campaign = Campaign(
    ...     populations={"herd": {"simulate": "livestock"}},
    ...     scenarios=[{"mask": "random"}],
    ...     settings=[{"algorithm": "knn", "k": [1, 10]}],
    ...     folder="herd.out",
    ... )
    >>> campaign
    <Campaign herd.out: 1 population, 1 scenario, 2 settings, 10 replicates>
    """

    values: Mapping[str, Any]  # as they were given

    def __init__(
        self, values: Mapping[str, Any] | None = None, /, folder: str | Path | None = None, **keys: Any
    ) -> None:
        given = {**plain_keys(values or {}), **keys}
        in_values = given.pop("folder", None)
        self._read(given, Path.cwd(), Path(folder or in_values or _usual_folder(given)).absolute())

    def as_it_is_now(self) -> "Campaign":
        """Read the values again, since a function's helpers or an array's calls may have changed."""
        current = object.__new__(Campaign)
        current._read(self.values, self.home, self.folder)
        return current

    def _read(self, values: Mapping[str, Any], home: Path, folder: Path) -> None:
        spelled, functions = dict(values), {}
        with at(folder.name):
            if isinstance(populations := values.get("populations"), Mapping):
                spelled["populations"] = {
                    name: _population(name, given, home, folder / INPUTS) for name, given in populations.items()
                }
            if blocks := values.get("settings"):
                spelled["settings"], functions = _settings(blocks)
            text, plain = as_toml(spelled)
            checked = build(plain, text, home=home, folder=folder, functions=functions)
        vars(self).update(vars(checked), values=values)


def _usual_folder(values: Mapping[str, Any]) -> str:
    """Name a folder that no campaign file has, as `init` names those after the genotypes."""
    populations = values.get("populations")
    names = list(map(str, populations)) if isinstance(populations, Mapping) else []
    return "-".join(["imputesweep", *names])[:100].replace("/", "_") + ".out"


def _population(name: str, given: Any, home: Path, inputs: Path) -> Any:
    """Give a population the form that it has in a file. Genotypes in memory are saved in `inputs` for that."""
    if not isinstance(given, Mapping) or is_in_memory(given):
        given = {"genotypes": given}
    table = plain_keys(given)
    with at(f"[populations.{name}]"):
        check_population_name(str(name))
        if "genotypes" in table and (stray := table.keys() & {"path", "simulate"}):
            raise InputError(f"give `genotypes` or `{min(stray)}`, not both")
        genotypes = table.pop("genotypes", table.pop("path", None))
        if is_in_memory(genotypes):
            genotypes, table = save_genotypes(genotypes, table, inputs, str(name))
        table = with_tables_saved({"path": genotypes, **table}, inputs)
    saved = {key: path for key, path in table.items() if isinstance(path, Path) and path.parent == inputs}
    return table | {key: path.relative_to(home) for key, path in saved.items() if path.is_relative_to(home)}


def _settings(blocks: Any) -> tuple[list[Any], dict[int, Any]]:
    """Put names in the place of the user's own algorithms. Also return those, by their blocks' numbers from 1."""
    spelled, functions = [], {}
    for number, block in enumerate(blocks if isinstance(blocks, list | tuple) else [blocks], 1):
        if isinstance(block, str) or is_users_algorithm(block):
            block = {"algorithm": block}
        if isinstance(block, Mapping) and is_users_algorithm(block.get("algorithm")):
            functions[number] = block["algorithm"]
            block = {**block, "algorithm": name_of(functions[number])}
        spelled.append(block)
    return spelled, functions
