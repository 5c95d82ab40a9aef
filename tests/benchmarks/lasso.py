"""The lasso's working sets beside plain `enet_path` on all markers, in one fold of the rice data.

    OPENBLAS_NUM_THREADS=1 IMPUTESWEEP_DATA=FOLDER python -P tests/benchmarks/lasso.py

Both tune the penalty on the same inner folds, with the same tolerance. `enet_path` is told beforehand how many
penalties the other tried. docs/validation/prediction.md keeps the figures.
"""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import enet_path

from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.studies.prediction import penalised
from imputesweep.experiments.studies.prediction.fitting import predict
from imputesweep.experiments.studies.prediction.masks import FoldsMask, design_folds, hide_folds
from imputesweep.storage.formats.source import Source
from imputesweep.storage.metadata.phenotypes import PhenotypeFile
from imputesweep.storage.truths.importing import import_truth


def rice_fold(scratch):
    data = Path(os.environ["IMPUTESWEEP_DATA"]) / "rice_44k"
    truth = import_truth(Source(path=data / "rice44k_imputed.vcf.gz"), scratch / "rice.zarr").truth
    rice = Population(truth, tuple(truth.chromosomes), phenotypes=PhenotypeFile(phenotypes=data / "pheno.csv.gz"))
    design, _ = design_folds(rice, FoldsMask(trait="Seed number per panicle"))
    fold, _ = next(hide_folds(rice, Seeds(1, 0), design))
    return fold


def plain_path(x, y, penalties):
    centred = np.asfortranarray(x - x.mean(axis=0))
    return enet_path(centred, y - y.mean(), l1_ratio=1, alphas=penalties, precompute=False, tol=1e-3)[1]


def side_by_side(training, parameters):
    began = time.process_time()
    model = penalised.lasso(training, parameters)
    own_seconds = time.process_time() - began

    began = time.process_time()
    x = training.markers.standardised(training.calls).T
    y = ((training.value - training.value.mean()) / training.value.std()).astype(np.float32)
    path = penalised.PATH * np.abs(y @ x).max() / len(y)
    tried = path[: np.abs(path - model.chosen["penalty"]).argmin() + 1 + penalised.PATIENCE]
    errors = 0
    for held, _ in training.splits():
        predicted = (x[held] - x[~held].mean(axis=0)) @ plain_path(x[~held], y[~held], tried) + y[~held].mean()
        errors += np.square(predicted - y[held, None]).sum(axis=0)
    best = errors.argmin()
    fitted = x @ plain_path(x, y, path[: best + 1])[:, -1]
    plain_seconds = time.process_time() - began

    print(f"{len(y)} lines x {x.shape[1]:,} markers, {len(tried)} penalties")
    print(f"working sets: {own_seconds:.2f} CPU s, penalty {model.chosen['penalty']:.4f}")
    print(f"enet_path:    {plain_seconds:.2f} CPU s, penalty {path[best]:.4f}")
    print(f"their fitted values correlate at {np.corrcoef(fitted, model.predict(training.calls))[0, 1]:.6f}")
    return model


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        predict(side_by_side, rice_fold(Path(folder)), None, penalised.Penalised())
