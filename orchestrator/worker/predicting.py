"""Imputing and predicting a lot of a user's candidates. This is what runs in a worker's task process."""

from dataclasses import dataclass
from pathlib import Path

from ...experiments.applying.predicting import Course, Predicted, Predicting, predict_lot
from ...experiments.contract.seeds import named_rng
from ...experiments.studies.prediction.folds import Fold, Prediction
from ...storage.disk.pickles import load
from .meter import Cost, metered
from .parcels import Shared
from .replies import Fault, fault_of
from .tasks import check_program


@dataclass(frozen=True)
class PredictingOrder(Shared):
    """What a worker must know to predict any lot."""

    course: Course
    method: Predicting
    key: str  # of that setting
    timeout: float  # for imputing a lot, and again for its model


def predict_saved(order: PredictingOrder, saved: Path) -> Predicted | Fault:
    """Predict the lot that the driver saved, as a task predicts a fold."""
    check_program(order.method, order.key)
    method, seed = order.method, order.course.seed

    def run(fold: Fold) -> Prediction:
        prepared = None
        if fold.gaps is not None and (imputer := method.preparation()):
            with metered(Cost(), order.timeout):
                prepared = imputer.run(fold, named_rng(seed, "apply", "imputing"))
        with metered(Cost(), order.timeout):
            return method.run(fold, named_rng(seed, "apply"), prepared)

    try:
        return predict_lot(order.course, load(saved), run)
    except Exception as error:
        return fault_of(error)
