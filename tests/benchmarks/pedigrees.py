"""`hmm` with a pedigree, at its defaults, beside tuned peers.

    IMPUTESWEEP_DATA=... python tests/benchmarks/pedigrees.py peers [ROW ...]
    python tests/benchmarks/pedigrees.py others | wrong_sires | scaling FOLDER

A ROW is any part of a row's name. `peers` needs Beagle and the extra `alpha`. All programs see the same masks and use
one thread, and each peer's setting is chosen on a mask of its own. docs/validation/pedigrees.md keeps the tables.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parents[1]))

from imputers import timed, with_and_without_em, with_phased_panel
from pedigree_cases import BESIDE_PEERS, OTHERS
from real_size import measure

import bred
from held_out import compare_with_truth
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.imputation import stages
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.storage.dimensions import cut
from imputesweep.storage.genotypes import MISSING
from imputesweep.storage.pedigrees.audit import Compared, audit, findings_of
from support import COMMAND

TUNING = 9  # the replicate on which the peers' settings are chosen
SWEEPS = {
    "alphaimpute": [
        {},
        {"mode": "pedigree"},
        {"mode": "population"},
        {"map_scale": 2},
        {"error": 0.002},
        {"mode": "pedigree", "error": 0.002, "cycles": 8},
    ],
    "alphapeel": [{}, {"map_scale": 2}, {"geno_error_prob": 0.002}, {"est_start_alt_allele_prob": True, "n_cycle": 10}],
    "beagle": with_and_without_em(10, 30, 300, 1000, window=400),
    "probe": [{"scale": scale, "mismatch": mismatch} for scale in (1, 2, 4) for mismatch in (0.002, 0.01)],
}


def probe(observed, scale, mismatch):
    """One forward-backward pass for each target, over which haplotype it has of either parent.

    A target that lacks a parent in the panel gets the calls of `hmm` without the pedigree. None if all do.
    """
    if observed.pedigree is None:
        return None
    pedigree, column = np.vstack([observed.pedigree, [-1, -1]]), np.full(len(observed.pedigree) + 1, -1)
    column[observed.panel_pedigree_row] = np.arange(observed.panel.shape[1])
    parents = pedigree[observed.pedigree_row]
    is_line = parents[:, 0] == parents[:, 1]  # either gamete is then from one of the two lines that were crossed
    parents = column[np.where(is_line[:, None], pedigree[parents[:, 0]], parents)]
    if not (has_both := (parents >= 0).all(axis=1)).any():
        return None
    donors = [np.where(is_line[:, None], observed.panel[:, parents, 0], observed.panel[:, own]) for own in parents.T]
    counts = (donors[0][..., :, None] + donors[1][..., None, :]).reshape(*observed.calls.shape, 4)
    fits = np.where((counts == observed.calls[..., None]) | (observed.calls[..., None] == MISSING), 1, mismatch)
    crossing = -np.expm1(-scale * np.diff(observed.cm) / 50) / 2
    moves = [np.kron(*[[[1 - chance, chance], [chance, 1 - chance]]] * 2) for chance in crossing]
    forward, backward = fits.copy(), np.ones(fits.shape)
    for marker, move in enumerate(moves):
        forward[marker + 1] *= forward[marker] @ move / forward[marker].sum(axis=1, keepdims=True)
        behind = backward[-1 - marker] * fits[-1 - marker] @ moves[-1 - marker]
        backward[-2 - marker] = behind / behind.sum(axis=1, keepdims=True)
    calls = np.argmax([(forward * backward * (counts == count)).sum(axis=2) for count in range(3)], axis=0)
    return calls if has_both.all() else np.where(has_both, calls, impute("hmm", {"pedigree": False}, observed))


def impute(name, given, observed):
    """Impute as a task does. Where the panel is to be phased, that is part of it."""
    algorithm, rng = IMPUTERS[name], np.random.default_rng(0)
    method = Method(name, algorithm, algorithm.parameters(**given))
    wanted = method.preparation() if observed.panel is not None else None
    return stages.impute(method, observed, rng, wanted and wanted.run(observed, rng)).calls


def peer(name, given, observed, phased):
    """Beagle and the probe get the panel as `hmm` phased it without the pedigree. None where one cannot run."""
    if name == "probe":
        return probe(replace(observed, panel=phased.panel), **given)
    if name == "beagle":
        return IMPUTERS[name].run(phased, np.random.default_rng(0), IMPUTERS[name].parameters(**given)).calls
    try:
        return None if observed.pedigree is None else impute(name, given, observed)
    except TaskError as error:
        print(f"  {name} {given}: {error}", file=sys.stderr)
        return None


def error(calls, observed, truth, among=True):
    scored = (observed.calls == MISSING) & (truth != MISSING) & among
    return np.inf if calls is None else 100 * np.mean((calls != truth)[scored])


def masked(case, replicate):
    observed, truth = case(replicate)
    return observed, with_phased_panel(replace(observed, pedigree=None), replicate), truth


def tuned(row, case):
    """Each peer's best setting. This also has the Alpha programs compiled."""
    observed, phased, truth = masked(case, TUNING)
    for name, sweep in SWEEPS.items():
        errors = [error(peer(name, given, observed, phased), observed, truth) for given in sweep]
        print(f"  {row}: {name}: {np.round(errors, 2).tolist()}", file=sys.stderr, flush=True)
        if min(errors) < np.inf:
            yield name, sweep[int(np.argmin(errors))]


def compare(row, case):
    """Print a row, and return its ratio to the best peer."""
    best, n_masks = dict(tuned(row, case)), 2 if row.startswith("Simulated") else 4
    impute("hmm", {}, case(TUNING)[0])  # loading the kernels is no part of a task
    errors, seconds = defaultdict(float), defaultdict(float)
    for replicate in range(n_masks):
        observed, phased, truth = masked(case, replicate)
        runs = {name: partial(peer, name, given, observed, phased) for name, given in best.items()}
        runs["hmm"] = partial(impute, "hmm", {}, observed)
        runs["without"] = partial(impute, "hmm", {"pedigree": False}, observed)
        if best.get("alphaimpute"):
            runs["default"] = partial(impute, "alphaimpute", {}, observed)
        for name, run in runs.items():
            calls, cpu = timed(run)
            errors[name] += error(calls, observed, truth) / n_masks
            seconds[name] += cpu / n_masks
    ratio = errors["hmm"] / min(errors[name] for name in best)
    of_default = seconds["default"] or seconds["alphaimpute"]
    cells = [f"{errors[name]:.3g}" if name in errors else "" for name in ("hmm", "without", *SWEEPS)]
    cells += [f"{ratio:.2f}", f"{seconds['hmm']:.2g}", f"{of_default / seconds['hmm']:.0f}" if of_default else ""]
    print("| " + " | ".join([row, *cells]) + " |", flush=True)
    print(f"  {row}: {best} {dict(seconds)}", file=sys.stderr, flush=True)
    return ratio


def peers(*wanted):
    print("| Case, chip | hmm | No pedigree | " + " | ".join(SWEEPS) + " | Errors / best | CPU s | Times less CPU |")
    rows = [row for row in BESIDE_PEERS if any(part in row for part in wanted or [""])]
    ratios = [compare(row, BESIDE_PEERS[row]) for row in rows]
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.2f}")


def others():
    print("| Case, chip | hmm | No pedigree |")
    for row, case in OTHERS.items():
        masks = [case(replicate) for replicate in range(2)]
        errors = [
            np.mean([error(impute("hmm", {"pedigree": used}, shown), shown, truth) for shown, truth in masks])
            for used in (True, False)
        ]
        print(f"| {row} | {errors[0]:.3g} | {errors[1]:.3g} |", flush=True)


def scaling(folder):
    """`impute`, from files to a file. The last of five generations is on every 10th of 2,000 markers."""
    print("| Animals | CPU, largest process | Error % |")
    folder = Path(folder)
    for size in 5000, 15_000, 50_000:
        animals = bred.herd(1, size // 5)
        chip = np.arange(2000) % 10 == 0
        given, truth = bred.write_files(folder, animals, animals.last, chip)
        files = "targets.vcf", "--panel", "panel.vcf", "--pedigree", "pedigree.csv", "--out", "out.vcf.gz"
        cost = measure(folder, *COMMAND, "impute", *files, "--force", "--workers", 1)
        found = compare_with_truth(folder / "out.vcf.gz", given, truth)
        print(f"| {size:,} | {cost} | {100 * found.real:.3g}, stated {100 * found.stated:.3g} |", flush=True)


def wrong_sires():
    """5% of the targets are given another sire of their generation. Parents are checked on 10 chromosomes."""
    print("| Markers on the chip | Wrong sires found | True one suggested | Right parents refused | Others' error |")
    animals, rng = bred.herd(1, generations=3, markers=1000, chromosomes=10), np.random.default_rng(0)
    young, names = np.flatnonzero(animals.last), bred.names(animals)
    for per_chromosome in 10, 25, 100:
        chip = np.concatenate([bred.even_chip(cm, per_chromosome) for cm in np.split(animals.cm, 10)])
        observed, truth = bred.lifting(animals, animals.last, ~animals.last, chip)
        calls = np.hstack([observed.panel.sum(axis=2, dtype=np.int8), observed.calls])[chip]
        found = suggested = refused = 0
        errors = np.zeros(2)
        for _ in range(5):
            parents, changed = animals.parents.copy(), rng.choice(young, len(young) // 20, replace=False)
            for sample in changed:
                parents[sample, 0] = rng.choice(np.setdiff1d(animals.parents[young, 0], parents[sample, 0]))
            done = audit(
                bred.records(replace(animals, parents=parents)), names, np.arange(len(names)), partial(Compared, calls)
            )
            rows = [
                row for row in findings_of(done, np.full(len(names), MISSING), 10).rows if row["finding"] == "wrong"
            ]
            true_sire = {(names[sample], "sire"): names[animals.parents[sample, 0]] for sample in changed}
            found += sum((row["sample"], row["role"]) in true_sire for row in rows)
            refused += sum((row["sample"], row["role"]) not in true_sire for row in rows)
            suggested += sum(true_sire.get((row["sample"], row["role"]), "") == row.get("suggested") for row in rows)

            one, own = cut(observed, variants=slice(1000)), done.pedigree.of_sample
            places = {"pedigree_row": own[animals.last], "panel_pedigree_row": own[~animals.last]}
            both = replace(one, pedigree=done.pedigree.parents, **places), one
            errors += [error(impute("hmm", {}, shown), one, truth[:1000], ~np.isin(young, changed)) for shown in both]
        n_wrong, n_right = 5 * len(changed), 5 * (np.count_nonzero(animals.parents >= 0) - len(changed))
        cells = f"{found} of {n_wrong}", suggested, f"{refused} of {n_right:,}", f"{errors[0] / errors[1] - 1:+.1%}"
        print("| " + " | ".join(map(str, [chip.sum(), *cells])) + " |", flush=True)


if __name__ == "__main__":
    {"peers": peers, "others": others, "scaling": scaling, "wrong_sires": wrong_sires}[sys.argv[1]](*sys.argv[2:])
