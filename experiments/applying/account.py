"""Telling the user what each sample got: the table of samples, and the sentences that sum it up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.genotypes import Genotypes
from ...storage.messages import counted, log, some
from ...storage.reads import DEEP
from ...storage.truths.sequencing import BLANK
from .checking.verdicts import FEWEST_WRONG, Verdicts
from .herd import Herd
from .output_samples import OutputSamples
from .sheet import Policy, Tallies

# A sample has failed if it has under both of these: so many calls, and this share of what is usual on its chip.
FEWEST_CALLS = 20
LEAST_CALL_RATE = 0.1

FEW_TARGETS = 10

# The first columns of the tables.
SAMPLE_COLUMNS = ("sample", "chip", "imputed", "expected_error", "missing")
MARKER_COLUMNS = ("marker", "chromosome", "position", "expected_error")

_FILL_ALL = "--fill-all imputes them anyway"


@dataclass(frozen=True)
class Account:
    """What became of the samples of the output."""

    herd: Herd
    samples: OutputSamples
    verdicts: Verdicts
    policy: Policy
    tallies: Tallies
    poor_markers: Genotypes

    @property
    def imputed(self) -> NDArray[np.int64]:
        """Each sample's calls that were filled or added."""
        return self.tallies.filled + self.tallies.added

    @property
    def expected_error(self) -> NDArray[np.float64]:
        """The share of those that is expected to be wrong, or NaN."""
        return np.where(self.imputed > 0, self.tallies.errors / np.maximum(self.imputed, 1), np.nan)

    @property
    def chips(self) -> NDArray:
        """The name of each sample's chip."""
        chips = self.herd.chips
        return np.array(chips.names, object)[chips.of_sample[: len(self.samples.names)]]


def empty_samples(herd: Herd, n_calls: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Find the samples of the output that have next to no calls, as an empty well does."""
    usual = pd.Series(n_calls).groupby(herd.chips.of_sample[: len(n_calls)]).transform("median").to_numpy()
    is_empty = (n_calls < FEWEST_CALLS) & (n_calls <= LEAST_CALL_RATE * usual)
    if herd.n_sequenced:  # an empty well still gets some stray reads
        is_empty[: herd.n_targets] |= n_calls[: herd.n_targets] < BLANK * usual[: herd.n_targets]
    return is_empty


def sample_table(account: Account, known: Mapping[str, list[str]]) -> pd.DataFrame:
    """Make the table with a row for each sample of the output. `known` has the columns that its header has."""
    samples = account.samples
    values = (
        samples.names,
        account.chips,
        account.imputed,
        _three_digits(account.expected_error),
        account.tallies.missing,
    )
    columns: dict[str, object] = dict(zip(SAMPLE_COLUMNS, values, strict=True))
    columns |= {heading: cells for heading, cells in known.items() if heading in ("sex", "family")}
    if account.herd.pedigree:
        columns |= {name: getattr(account.tallies, name) for name in ("conflicts_before", "conflicts_after")}
    if (weighed := account.tallies.weighed).any():
        errors = np.where(weighed > 0, account.tallies.weighed_errors / np.maximum(weighed, 1), np.nan)
        columns |= {"weighed": weighed, "revised": account.tallies.revised, "weighed_error": _three_digits(errors)}
    return pd.DataFrame(columns | {"note": [_remark(account, sample) for sample in range(len(samples.names))]})


def with_numbers(samples: pd.DataFrame) -> pd.DataFrame:
    """Turn the errors of a `sample_table`, which are spelled for a file, into numbers."""
    return samples.assign(**{name: pd.to_numeric(samples[name]) for name in samples if name.endswith("_error")})


def poor_marker_table(account: Account) -> pd.DataFrame:
    """Make the table of the markers that are imputed no better than by allele frequency."""
    markers = account.poor_markers
    assert markers.variant_info is not None
    errors = _three_digits(markers.variant_info["ERR"])
    columns = markers.variant_id.tolist(), markers.variant_chromosome.tolist(), markers.variant_position, errors
    return pd.DataFrame(dict(zip(MARKER_COLUMNS, columns, strict=True)))


def describe(account: Account) -> None:
    """Tell the user what was imputed, how well, and what was left missing."""
    tallies = account.tallies
    filled, added = int(tallies.filled.sum()), int(tallies.added.sum())
    done = f"Filled {counted(filled, 'missing call')}"
    if added:
        done = f"{done} and imputed {added:,}" if filled else f"Imputed {counted(added, 'call')}"
        done += " at markers that the targets lacked"
    log.info(f"{done}; {tallies.missing.sum():,} stay missing.")
    if account.imputed.any():
        _describe_errors(account)
    if weighed := int(tallies.weighed.sum()):
        log.info(
            f"Weighed {counted(weighed, 'call')} with under {DEEP} reads and revised {tallies.revised.sum():,}; "
            f"expect {_percent(tallies.weighed_errors.sum() / weighed)} of them to be wrong (--keep-calls keeps all)."
        )
    elif account.herd.n_sequenced:
        why = "as asked" if account.policy.keeps_calls else "since the setting does not weigh reads"
        log.info(f"Calls with under {DEEP} reads are written as given, {why}; their errors are not counted above.")
    if unsure := int(tallies.unsure.sum()):
        log.info(
            f"Left {counted(unsure, 'call')} missing, with a probability under {account.policy.min_probability:g}."
        )
    if unlinked := int(tallies.unlinked.sum()):
        log.info(
            f"Left {counted(unlinked, 'call')} missing on chromosomes where a sample shares next to no call with those "
            "that have the markers (--fill-all guesses them)."
        )
    pedigree = account.herd.pedigree
    if pedigree and (pedigree.typed_parents[: len(account.imputed)] >= 0).any():
        before, after = tallies.conflicts_before.sum(), tallies.conflicts_after.sum()
        log.info(f"Mendelian conflicts on the autosomes: {before:,} before imputing, and {after:,} after.")
    _describe_hopeless(account)


def _three_digits(shares: NDArray[np.float64]) -> list[str]:
    """Write shares for a table, in which an unknown one is empty."""
    return [
        "" if np.isnan(share) else np.format_float_positional(share, 3, fractional=False, trim="-") for share in shares
    ]


def _remark(account: Account, sample: int) -> str:
    herd = account.herd
    fate = "imputed anyway" if account.imputed[sample] and not account.policy.withholds else "left missing"
    if account.policy.is_empty[sample]:
        return f"next to no calls; {fate}"
    if account.verdicts.is_poor[sample]:
        return f"no better than by allele frequency (about {account.verdicts.error[sample]:.0%} errors); {fate}"
    if sample >= herd.n_targets:
        return "of the panel"
    if herd.same_as[sample] >= 0 and (name := herd.truth.samples[herd.same_as[sample]]) != herd.targets.samples[sample]:
        return f"the population's {name}"
    if herd.is_repeat[sample]:
        return f"a repeat of {herd.targets.samples[herd.stands_for[sample]]}"
    return ""


def _describe_errors(account: Account) -> None:
    calibrations = account.verdicts.calibrations.values()
    n_hidden, n_wrong = sum(one.n_hidden for one in calibrations), sum(one.n_wrong for one in calibrations)
    everyone = np.ones(len(account.imputed), bool)
    basis = "by their probabilities" if account.herd.n_sequenced else f"checked on {counted(n_hidden, 'hidden call')}"
    log.info(f"Expected error: {_error_of(account, everyone)}; {basis}.")
    if len(chips := dict.fromkeys(account.chips.tolist())) > 1:
        for chip in chips:
            on_chip = account.chips == chip
            log.info(f"  {counted(int(on_chip.sum()), 'sample')} on {chip}: {_error_of(account, on_chip)}")
    if account.herd.n_sequenced or not account.tallies.errors.any():  # as where all were copied from a repeat
        return
    if n_wrong < FEWEST_WRONG:
        few = f"only {n_wrong}" if n_wrong else "none"
        log.warning(f"{few} of the targets' hidden calls came back wrong, so the expected errors are rough.")
    elif (n_imputed := int(np.count_nonzero(account.imputed))) < FEW_TARGETS:
        log.warning(f"errors come in runs, so with only {counted(n_imputed, 'sample')} the expected errors are rough.")


def _error_of(account: Account, samples: NDArray[np.bool_]) -> str:
    imputed = int(account.imputed[samples].sum())
    if not imputed:
        return "nothing was imputed"
    overall = f"{_percent(account.tallies.errors[samples].sum() / imputed)} of {counted(imputed, 'imputed call')}"
    errors = account.expected_error[samples & (account.imputed > 0)]
    return overall if len(errors) < 2 else f"{overall} ({_percent(errors.min())} to {_percent(errors.max())} by sample)"


def _percent(share: float) -> str:
    """Write a share with two digits, which is all that the check knows.

    >>> _percent(0.06123), _percent(0.0004567), _percent(0.461)
    ('6.1%', '0.046%', '46%')
    """
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"


def _describe_hopeless(account: Account) -> None:
    """Name the samples and the markers that cannot be imputed."""
    names, policy = np.array(account.samples.names, object), account.policy
    fate = f"left missing ({_FILL_ALL})" if policy.withholds else "imputed anyway"
    if len(empty := names[account.policy.is_empty]):
        of_empty = fate if account.imputed[account.policy.is_empty].any() else f"left missing ({_FILL_ALL})"
        log.warning(f"{counted(len(empty), 'sample')} with next to no calls, {of_empty}: {some(empty.tolist())}.")
    if (is_poor := account.verdicts.is_poor & ~account.policy.is_empty).any():
        error = np.median(account.verdicts.error[is_poor])
        log.warning(
            f"{counted(int(is_poor.sum()), 'sample')} that the setting imputes no better than by allele frequency, "
            f"with about {error:.0%} errors, {fate}: {some(names[is_poor].tolist())}. "
            "The panel may hold no relatives of theirs, or they may have too few calls."
        )
    if poor := account.poor_markers.variant_id.tolist():
        log.warning(
            f"{counted(len(poor), 'marker')} that the setting imputes no better than by allele frequency, flagged POOR "
            f"and {fate}: {some(poor)}."
        )
