"""Find the genotype imputer and settings that suit your population."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # editors and type checkers cannot follow `__getattr__`
    from imputesweep.experiments.contract.algorithm import Algorithm as Algorithm
    from imputesweep.experiments.contract.descriptions import Description as Description
    from imputesweep.experiments.contract.errors import TaskError as TaskError
    from imputesweep.experiments.contract.observed import Estimate as Estimate
    from imputesweep.experiments.contract.observed import Observed as Observed
    from imputesweep.experiments.contract.parameters import Parameters as Parameters
    from imputesweep.experiments.imputation.conformance import check_algorithm as check_algorithm
    from imputesweep.experiments.statistics.combining import combine as combine
    from imputesweep.experiments.statistics.compare import compare as compare
    from imputesweep.experiments.statistics.summary import summarize as summarize
    from imputesweep.orchestrator.api.checking import check as check
    from imputesweep.orchestrator.api.delivering import apply as apply
    from imputesweep.orchestrator.api.delivering import impute as impute
    from imputesweep.orchestrator.api.importing import import_genotypes as import_genotypes
    from imputesweep.orchestrator.api.importing import init as init
    from imputesweep.orchestrator.api.replaying import replay as replay
    from imputesweep.orchestrator.api.reporting import figure_names as figure_names
    from imputesweep.orchestrator.api.reporting import plot as plot
    from imputesweep.orchestrator.api.reporting import report as report
    from imputesweep.orchestrator.api.running import run as run
    from imputesweep.orchestrator.api.submitting import cancel as cancel
    from imputesweep.orchestrator.api.submitting import submit as submit
    from imputesweep.orchestrator.api.tables import status as status
    from imputesweep.orchestrator.api.tables import summary as summary
    from imputesweep.orchestrator.api.tables import table as table
    from imputesweep.orchestrator.api.trials import blues as blues
    from imputesweep.orchestrator.api.trials import scan as scan
    from imputesweep.orchestrator.campaign.values import Campaign as Campaign
    from imputesweep.storage.errors import InputError as InputError
    from imputesweep.storage.results.parameter_index import plain as plain
    from imputesweep.storage.results.reading import open_results as open_results
    from imputesweep.storage.truths.truth import open_truth as open_truth

# Loaded on first use: xarray, zarr and distributed would add over a second to `--help`.
_HOMES = {
    "Algorithm": "experiments.contract.algorithm",
    "Campaign": "orchestrator.campaign.values",
    "Description": "experiments.contract.descriptions",
    "Estimate": "experiments.contract.observed",
    "InputError": "storage.errors",
    "Observed": "experiments.contract.observed",
    "Parameters": "experiments.contract.parameters",
    "TaskError": "experiments.contract.errors",
    "apply": "orchestrator.api.delivering",
    "blues": "orchestrator.api.trials",
    "cancel": "orchestrator.api.submitting",
    "check": "orchestrator.api.checking",
    "check_algorithm": "experiments.imputation.conformance",
    "combine": "experiments.statistics.combining",
    "compare": "experiments.statistics.compare",
    "figure_names": "orchestrator.api.reporting",
    "import_genotypes": "orchestrator.api.importing",
    "impute": "orchestrator.api.delivering",
    "init": "orchestrator.api.importing",
    "open_results": "storage.results.reading",
    "open_truth": "storage.truths.truth",
    "plain": "storage.results.parameter_index",
    "plot": "orchestrator.api.reporting",
    "report": "orchestrator.api.reporting",
    "replay": "orchestrator.api.replaying",
    "run": "orchestrator.api.running",
    "scan": "orchestrator.api.trials",
    "status": "orchestrator.api.tables",
    "submit": "orchestrator.api.submitting",
    "summarize": "experiments.statistics.summary",
    "summary": "orchestrator.api.tables",
    "table": "orchestrator.api.tables",
}
__all__ = list(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __dir__() -> list[str]:
    return __all__  # for completion in notebooks


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'imputesweep' has no attribute {name!r}")
    return getattr(import_module(f"imputesweep.{_HOMES[name]}"), name)
