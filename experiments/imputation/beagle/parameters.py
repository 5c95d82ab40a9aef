"""The parameters of all versions of Beagle, with each one's defaults. A hyphen in its names is an underscore here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ....storage.errors import InputError
from ....storage.messages import show
from ...contract.parameters import Auto, Count, NonNegative, Parameters, Positive, Whole


def _unset(description: str) -> Any:
    return Field(default=None, description=description)


class Beagle(Parameters):
    """The parameters of `beagle`. None stands for the default of the jar's version."""

    jar: Path | None = _unset("Beagle's jar; else $BEAGLE_JAR, else the system's")
    ne: Positive | None = _unset("effective population size")
    err: Annotated[NonNegative, Field(lt=1)] | None = _unset("allele mismatch probability")
    em: bool | None = _unset("estimate ne and err while phasing")
    window: Positive | Auto = Field(default="auto", description="window length: cM, or markers in 4.0 and 4.1")
    overlap: NonNegative | None = _unset("overlap of windows: cM, or markers in 4.0 and 4.1")
    burnin: Count | None = _unset("burn-in iterations, at most")
    iterations: Count | None = _unset("phasing iterations")
    phase_states: Count | None = _unset("model states for phasing")
    phase_segment: Positive | None = _unset("shortest segment of a composite haplotype in phasing, cM")
    phase_step: Positive | None = _unset("step length for choosing states in phasing, cM")
    rare: Annotated[Positive, Field(le=0.5)] | None = _unset("frequency below which a variant is rare")
    step_scale: Positive | None = _unset("scale of the steps that choose states for phasing")
    buffer: Positive | None = _unset("buffer around those steps, cM")
    imp_states: Count | None = _unset("model states for imputation")
    imp_segment: Positive | None = _unset("shortest segment of a composite haplotype, cM")
    imp_step: Positive | None = _unset("step length for finding shared segments, cM")
    imp_nsteps: Count | None = _unset("steps used to find long shared segments")
    step: Positive | None = _unset("step length for finding shared segments, cM")
    nsteps: Annotated[Count, Field(ge=2)] | None = _unset("steps used to find long shared segments")
    cluster: NonNegative | None = _unset("longest marker cluster, cM")
    initial_lr: Annotated[Positive, Field(ge=1)] | None = _unset("first likelihood ratio")
    window_markers: Annotated[Count, Field(ge=100_000)] | None = _unset("most markers in a window")
    niterations: Whole | None = _unset("phasing iterations")
    gl: bool | None = _unset("impute from the likelihoods, where there are reads")
    nsamples: Count | None = _unset("haplotype pairs drawn for each sample in an iteration")
    modelscale: Positive | None = _unset("readiness to merge haplotype clusters")
    mapscale: Positive | None = _unset("factor on genetic distances")
    lowmem: bool | None = _unset("save memory at the cost of time")
    burnin_its: Whole | None = _unset("burn-in iterations")
    phase_its: Whole | None = _unset("phasing iterations")
    impute_its: Whole | None = _unset("iterations for the markers off the chip")
    buildwindow: Count | None = _unset("markers compared in building haplotype clusters")
    singlescale: Positive | None = _unset("readiness to merge haplotype clusters")
    nthreads: Count | None = _unset("threads; Beagle's results depend on their number")


# fmt: off
_FIVE = {
    "ne": 1e6, "err": None, "window": "auto", "overlap": 4.0, "burnin": 6, "iterations": 12, "phase_states": 280,
    "imp_states": 1600, "imp_segment": 6.0, "cluster": 0.005, "nthreads": 1,
}
_FIVE_FOUR = _FIVE | {
    "ne": 1e5, "em": True, "overlap": 2.0, "burnin": 3, "rare": 0.002, "step_scale": 3.0, "buffer": 1.0,
    "imp_step": 0.1, "imp_nsteps": 7,
}
# What each version takes. Beagle 5.1 and later work `err` out from the number of haplotypes.
DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "3.3": {"niterations": 10, "nsamples": 4, "lowmem": False},
    "4.0": {
        "window": 50_000, "overlap": 3000, "burnin_its": 5, "phase_its": 5, "impute_its": 5, "nsamples": 4,
        "buildwindow": 1200, "singlescale": 0.8, "nthreads": 1,
    },
    "4.1": {
        "ne": 1e6, "err": 1e-4, "window": 50_000, "overlap": 3000, "niterations": 5, "modelscale": 0.8,
        "mapscale": 1.0, "cluster": 0.005, "lowmem": True, "gl": True, "nthreads": 1,
    },
    "5.0": _FIVE | {"err": 1e-4, "phase_segment": 4.0, "step": 0.1, "nsteps": 7},
    "5.1": _FIVE | {"phase_step": 0.006, "rare": 0.0015, "imp_step": 0.1, "imp_nsteps": 7},
    "5.4": _FIVE_FOUR,
    "5.5": _FIVE_FOUR | {"initial_lr": 1e5, "window_markers": 4_000_000},
}
# fmt: on
NAMES = tuple(name for name in Beagle.model_fields if name != "jar")


def values_of(parameters: Beagle, version: str) -> dict[str, Any]:
    """Give a value to every parameter that the version takes. Raise InputError for what it would refuse or crash on."""
    given = parameters.model_dump(include=set(NAMES), exclude_defaults=True)
    for name in given:
        if name not in DEFAULTS[version]:
            others = ", ".join(other for other, own in DEFAULTS.items() if name in own)
            raise InputError(f"has no parameter {name}, which belongs to {others}")
    values = {**DEFAULTS[version], **given}
    if fault := _fault(values, version):
        raise InputError(f"needs {fault}")
    return values


def _fault(values: Mapping[str, Any], version: str) -> str | None:
    """Say what the version needs of these values, or return None if they will do."""
    if version == "3.3":
        return None if values["niterations"] else "niterations to be at least 1"
    window, overlap = values["window"], values["overlap"]
    if version < "5":
        least, wording = (overlap, "overlap") if version == "4.0" else (2 * overlap, "twice overlap")
        if window % 1 or overlap % 1 or not least < window < 2**31:
            return (
                f"window = {show(window)} to be over {wording} = {show(overlap)}, "
                "and both to be whole numbers of markers"
            )
        return None
    step = "step" if version == "5.0" else "imp_step"
    if overlap == 0:
        return "overlap to be over 0"
    if window != "auto" and window < 1.1 * overlap:
        return f"window = {show(window)} to be at least 1.1 times overlap = {show(overlap)}"
    if values[step] > 2 * values["imp_segment"]:
        return f"{step} = {show(values[step])} to be at most twice imp_segment = {show(values['imp_segment'])}"
    if version == "5.0" and values["step"] > 2 * values["phase_segment"]:
        return f"step = {show(values['step'])} to be at most twice phase_segment = {show(values['phase_segment'])}"
    if version == "5.0" and values["err"] < 1e-10:
        return "err to be at least 1e-10"
    return None


def arguments(values: Mapping[str, Any], version: str) -> list[str]:
    """Spell the values that differ from the version's defaults, as its command line takes them.

    >>> arguments({"ne": 1e5, "imp_states": 1600, "phase_states": 100}, "5.1")
    ['ne=100000', 'phase-states=100']
    """
    own = DEFAULTS[version]
    changed = [name for name, default in own.items() if name != "gl" and values.get(name, default) != default]
    return [f"{name.replace('_', '-')}={show(values[name])}" for name in changed]
