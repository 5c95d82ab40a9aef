"""Getting each population of a campaign into a truth store."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ...experiments.contract.population import Population, chromosomes_in_use
from ...experiments.contract.prices import Priced, PriceList
from ...experiments.contract.seeds import named_rng
from ...experiments.populations import curation
from ...experiments.populations.simulate import SIMULATIONS
from ...storage.disk.fence import make_folder
from ...storage.errors import DamageError, at
from ...storage.genotypes import Genotypes
from ...storage.messages import note
from ...storage.results.folder import truth_path
from ...storage.sexes import karyotypes
from ...storage.truths.account import Account, keep_account, read_account
from ...storage.truths.checks import repeat_warnings, without_repeats
from ...storage.truths.importing import fingerprint, import_truth
from ...storage.truths.repeats import describe
from ...storage.truths.store import FORMAT_VERSION, check_whole
from ...storage.truths.truth import Truth, read_truth
from ...storage.truths.writer import write_truth
from ..campaign.model import Campaign, FromFile, Simulated
from .keys import digest


def load_populations(campaign: Campaign, scratch: Path | None = None) -> dict[str, Population]:
    """Open the populations that the scenarios use, importing or simulating those whose truth store is not current.

    New stores go in the campaign's folder, or in `scratch` if that is given.
    """
    _review_prices(campaign)  # before the imports, which may take long
    used = {request.population for request in campaign.scenarios}
    populations = {}
    for name, given in campaign.populations.items():
        if name not in used:
            note(f"no scenario uses the population {name!r}")
            continue
        with at(f"{campaign.name}: [populations.{name}]"):
            truth = _truth(name, given, truth_path(campaign.folder, name), truth_path(scratch or campaign.folder, name))
            phenotypes = given.phenotypes if isinstance(given, FromFile) else None
            chromosomes = chromosomes_in_use(truth, named_chromosomes(given))
            populations[name] = Population(truth, chromosomes, _afresh(given), phenotypes)
    return populations


def _review_prices(campaign: Campaign) -> None:
    """Tell of prices and scenarios that do not match."""
    if isinstance(campaign.prices, PriceList):
        asked = [Priced(one.name, {"mask": one.mask, **dict(one.parameters)}) for one in campaign.scenarios]
        with at(f"{campaign.name}: [prices]"):
            campaign.prices.check(asked)
        for text in campaign.prices.mismatches(asked):
            note(f"[prices]: {text}")


def _truth(name: str, given: FromFile | Simulated, kept: Path, new: Path) -> Truth:
    """Use the store at `kept` if it is current, and else make one at `new`."""
    try:
        truth = _current(given, kept, new)
    except DamageError:
        note(f"{kept} is damaged, so it is made again from its source; finished tasks are kept")
        truth = None
    just_imported = False
    if truth is None:
        make_folder(new.parent)
        truth = _make(given, new)
        just_imported = given.curation == curation.Curation()
    if isinstance(given, Simulated) or given.curation.pseudo_s0:
        return replace(truth, repeat_rule="keep")  # each sample was made once
    if not just_imported:  # an import tells of the repeats and the sexes itself
        truth = replace(truth, repeat_rule=given.curation.repeats)
        for line in describe(truth.repeats, truth.samples):
            note(f"{name}: {line}")
        notes, warnings = karyotypes.describe(truth.karyotypes, truth.samples)
        for line in (*notes, *warnings):
            note(f"{name}: {line}")
    return truth


def _current(given: FromFile | Simulated, kept: Path, new: Path) -> Truth | None:
    """Open the store at `kept`, unless it must be made anew. A simulated one of an older format is copied to `new`."""
    if not kept.exists():
        return None
    truth = read_truth(kept)
    if truth.origin != _origin(given):
        return None
    check_whole(kept)
    if truth.format_version == FORMAT_VERSION:
        return truth
    if isinstance(given, FromFile):
        return None  # the file may hold what the older format did not keep
    # Under another release of msprime, the same seed could give other genotypes, and so other keys.
    return write_truth(new, truth.blocks(), origin=truth.origin, digest=truth.digest)


def _afresh(given: FromFile | Simulated) -> Callable[[int], list[Genotypes]] | None:
    return partial(_draw, given) if isinstance(given, Simulated) and SIMULATIONS[given.recipe].afresh else None


def _draw(given: Simulated, replicate: int) -> list[Genotypes]:
    return SIMULATIONS[given.recipe].simulate(named_rng(_origin(given), replicate), given.parameters)


def _origin(given: FromFile | Simulated) -> str:
    return prepared_origin(given, _raw_origin(given))


def prepared_origin(given: FromFile | Simulated, raw: str) -> str:
    """Return the origin that genotypes have once they are filtered and prepared as `given` is."""
    if options := given.curation.model_dump(exclude_defaults=True):
        return digest(raw, curation.REVISION, options, given.curation.pseudo_s0 and given.seed)
    return raw


def _raw_origin(given: FromFile | Simulated) -> str:
    if isinstance(given, FromFile):
        return fingerprint(given.source)
    return digest(given.recipe, SIMULATIONS[given.recipe].revision, given.parameters.model_dump(), given.seed)


def _make(given: FromFile | Simulated, path: Path) -> Truth:
    """Import or simulate the genotypes, and curate them."""
    if given.curation == curation.Curation():
        return _make_raw(given, path)
    with TemporaryDirectory(prefix="imputesweep-") as scratch:
        raw = _make_raw(given, Path(scratch) / path.name)
        if isinstance(given, Simulated):
            raw = replace(raw, repeat_rule="keep")
        truth, notes = curation.curate(raw, given.curation, named_rng("pairs", given.seed), path, _origin(given))
        before = without_repeats(read_account(raw.path), raw)
    Account(notes).log()
    # The filters change which samples match, so what the import said of that no longer holds.
    is_judged = isinstance(given, FromFile) and not given.curation.pseudo_s0
    repeats = repeat_warnings(replace(truth, repeat_rule=given.curation.repeats)) if is_judged else []
    keep_account(path, before + Account([*notes, *repeats]))
    return truth


def _make_raw(given: FromFile | Simulated, path: Path) -> Truth:
    if isinstance(given, FromFile):
        summary = import_truth(given.source, path, given.curation.repeats)
        summary.account.log()
        summary.keep_account()
        return summary.truth
    chromosomes = SIMULATIONS[given.recipe].simulate(named_rng(given.recipe, given.seed), given.parameters)
    size = f"{chromosomes[0].n_samples:,} samples x {sum(each.n_variants for each in chromosomes):,} markers"
    afresh = "; each replicate draws its own" if _afresh(given) else ""
    account = Account([f"Simulated {size} ({given.recipe}){afresh}."])
    account.log()
    truth = write_truth(path, chromosomes, origin=_raw_origin(given))
    keep_account(path, account)
    return truth


def named_chromosomes(given: FromFile | Simulated) -> list[str]:
    """List the chromosomes that a population keeps to. With none, it has the default."""
    return list(given.chromosomes or ()) if isinstance(given, FromFile) else []
