"""The studies that a campaign can name. Each has a folder of its own, and knows nothing of the others."""

from dataclasses import replace

from ..contract.plugins import WithPlugins
from ..contract.study import Study
from .association.study import ASSOCIATION
from .imputation.study import IMPUTATION
from .phasing.study import PHASING
from .prediction.study import PREDICTION

_BUILT_IN: list[Study] = [IMPUTATION, PHASING, PREDICTION, ASSOCIATION]

STUDIES: dict[str, Study] = {
    study.name: replace(study, algorithms=WithPlugins(study.name, study.algorithms)) for study in _BUILT_IN
}
