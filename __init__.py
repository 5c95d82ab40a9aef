"""Find the genotype imputer and settings that suit your population."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # editors and type checkers cannot follow `__getattr__`
    from imputesweep.experiments.contract.algorithm import Algorithm as Algorithm
    from imputesweep.experiments.contract.observed import Estimate as Estimate
    from imputesweep.experiments.contract.observed import Observed as Observed
    from imputesweep.experiments.contract.parameters import Parameters as Parameters
    from imputesweep.experiments.imputation.conformance import check_algorithm as check_algorithm
    from imputesweep.experiments.statistics.compare import compare as compare
    from imputesweep.experiments.statistics.summary import summarize as summarize
    from imputesweep.orchestrator.api.running import run as run
    from imputesweep.orchestrator.campaign.values import Campaign as Campaign
    from imputesweep.storage.errors import InputError as InputError
    from imputesweep.storage.results.reading import open_results as open_results
    from imputesweep.storage.truths.truth import open_truth as open_truth

# Loaded on first use: xarray, zarr and distributed would add over a second to `--help`.
_HOMES = {
    "Algorithm": "experiments.contract.algorithm",
    "Estimate": "experiments.contract.observed",
    "InputError": "storage.errors",
    "Observed": "experiments.contract.observed",
    "Parameters": "experiments.contract.parameters",
    "Campaign": "orchestrator.campaign.values",
    "check_algorithm": "experiments.imputation.conformance",
    "compare": "experiments.statistics.compare",
    "open_results": "storage.results.reading",
    "open_truth": "storage.truths.truth",
    "run": "orchestrator.api.running",
    "summarize": "experiments.statistics.summary",
}
__all__ = list(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'imputesweep' has no attribute {name!r}")
    return getattr(import_module(f"imputesweep.{_HOMES[name]}"), name)
