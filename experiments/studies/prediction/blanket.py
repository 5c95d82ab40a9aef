"""The Markov blanket of a trait, by IAMB (Tsamardinos et al. 2003) with tests of partial correlation.

The blanket is a set of markers beside which no other marker tells more about the trait.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

FEWEST_FREE = 5  # degrees of freedom that are left for the tests


def markov_blanket(
    markers: NDArray[np.float32], value: NDArray[np.float64], alpha: float, fixed: NDArray[np.float64]
) -> NDArray[np.intp]:
    """Select the rows of `markers` that make the others independent of `value`, by tests at level `alpha`.

    `markers` is (markers, lines), of about unit variance. Every test allows for the mean and for the `fixed` effects,
    which are an orthonormal (lines, effects) basis.
    """
    markers = markers - markers.mean(axis=1, keepdims=True)
    value = value - value.mean()
    if fixed.size:
        single = fixed.astype(np.float32)
        markers -= (markers @ single) @ single.T
        value -= fixed @ (fixed.T @ value)
    free = len(value) - 1 - fixed.shape[1]
    grown = _grow(markers, value, alpha, free)
    kept = _shrink(markers[grown].astype(np.float64), value, alpha, free)
    return np.sort(grown[kept])


def _critical(alpha: float, freedom: int) -> float:
    """Return the value above which a squared t statistic is significant."""
    return float(scipy.special.stdtrit(freedom, alpha / 2) ** 2)


def _grow(markers: NDArray[np.float32], value: NDArray[np.float64], alpha: float, free: int) -> NDArray[np.intp]:
    """Add the marker with the highest partial correlation while it is significant. A step is one pass over them."""
    n_lines = len(value)
    most = max(0, min(len(markers), free - FEWEST_FREE))
    chosen = []
    basis = np.zeros((most, n_lines))  # orthonormal, of the chosen markers
    # These three are kept free of all that the chosen markers explain.
    rest = value.copy()
    norms = np.einsum("ij,ij->i", markers, markers).astype(np.float64)
    products = (markers @ value.astype(np.float32)).astype(np.float64)
    for k in range(most):
        gains = np.square(products) / np.where(norms > 1e-3 * n_lines, norms, np.inf)
        best = int(gains.argmax())
        direction = markers[best] - basis[:k].T @ (basis[:k] @ markers[best])
        if direction @ direction < 1e-4 * n_lines:  # even the best adds nothing new
            break
        direction /= np.linalg.norm(direction)
        step = direction @ rest
        freedom = free - 1 - k
        unexplained = max(rest @ rest - step**2, 1e-9 * value @ value)
        if step**2 * freedom <= _critical(alpha, freedom) * unexplained:
            break
        along = markers @ direction.astype(np.float32)
        chosen.append(best)
        basis[k] = direction
        rest -= step * direction
        products -= step * along
        norms -= np.square(along)
    return np.array(chosen, np.intp)


def _shrink(markers: NDArray[np.float64], value: NDArray[np.float64], alpha: float, free: int) -> NDArray[np.intp]:
    """Drop, the weakest first, the markers that the others have made redundant. Return the rows of the rest."""
    kept = np.arange(len(markers))
    inverse = np.linalg.inv(markers @ markers.T)
    products = markers @ value
    while len(kept):
        effects = inverse @ products[kept]
        freedom = free - len(kept)
        variance = max(value @ value - effects @ products[kept], 1e-9 * value @ value) / freedom
        squares = np.square(effects) / np.diag(inverse)  # what each explains beyond the others
        weakest = squares.argmin()
        if squares[weakest] > _critical(alpha, freedom) * variance:
            break
        others = np.arange(len(kept)) != weakest
        without_weakest = inverse - np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        inverse = without_weakest[others][:, others]
        kept = kept[others]
    return kept
