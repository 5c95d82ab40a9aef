"""The Markov blanket of a trait, by IAMB (Tsamardinos et al. 2003) with tests of partial correlation."""

import numpy as np
import scipy
from numpy.typing import NDArray

FEWEST_FREE = 5  # degrees of freedom that are left for the tests


def markov_blanket(
    markers: NDArray[np.float32], value: NDArray[np.float64], alpha: float, fixed: NDArray[np.float64]
) -> NDArray[np.intp]:
    """The rows of `markers`, of about unit variance, that make the others independent of `value`, at level `alpha`.

    Every test is given the mean and the `fixed` effects, which are an orthonormal (lines, effects) basis.
    """
    markers, value = markers - markers.mean(axis=1, keepdims=True), value - value.mean()
    if fixed.size:
        single = fixed.astype(np.float32)
        markers -= (markers @ single) @ single.T
        value -= fixed @ (fixed.T @ value)
    free = len(value) - 1 - fixed.shape[1]
    grown = _grow(markers, value, alpha, free)
    return np.sort(grown[_shrink(markers[grown].astype(np.float64), value, alpha, free)])


def _critical(alpha: float, freedom: int) -> float:
    """Of a squared t statistic."""
    return float(scipy.special.stdtrit(freedom, alpha / 2) ** 2)


def _grow(markers: NDArray[np.float32], value: NDArray[np.float64], alpha: float, free: int) -> NDArray[np.intp]:
    """Add the marker with the highest partial correlation while it is significant. A step is one pass over them."""
    n = len(value)
    chosen, basis = [], np.zeros((max(0, min(len(markers), free - FEWEST_FREE)), n))
    rest, norms = (
        value.copy(),
        np.einsum("ij,ij->i", markers, markers).astype(np.float64),
    )  # less what the chosen explain
    products = (markers @ value.astype(np.float32)).astype(np.float64)
    for k in range(len(basis)):
        best = int((np.square(products) / np.where(norms > 1e-3 * n, norms, np.inf)).argmax())
        new = markers[best] - basis[:k].T @ (basis[:k] @ markers[best])
        if new @ new < 1e-4 * n:
            break
        new /= np.linalg.norm(new)
        step, freedom = new @ rest, free - 1 - k
        if step**2 * freedom <= _critical(alpha, freedom) * max(rest @ rest - step**2, 1e-9 * value @ value):
            break
        along = markers @ new.astype(np.float32)
        chosen.append(best)
        basis[k] = new
        rest -= step * new
        products -= step * along
        norms -= np.square(along)
    return np.array(chosen, np.intp)


def _shrink(markers: NDArray[np.float64], value: NDArray[np.float64], alpha: float, free: int) -> NDArray[np.intp]:
    """Drop, the weakest first, those that the others have made redundant."""
    kept, inverse, products = np.arange(len(markers)), np.linalg.inv(markers @ markers.T), markers @ value
    while len(kept):
        effects, freedom = inverse @ products[kept], free - len(kept)
        variance = max(value @ value - effects @ products[kept], 1e-9 * value @ value) / freedom
        squares = np.square(effects) / np.diag(inverse)
        weakest = squares.argmin()
        if squares[weakest] > _critical(alpha, freedom) * variance:
            break
        others = np.arange(len(kept)) != weakest
        inverse = (inverse - np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest])[others][
            :, others
        ]
        kept = kept[others]
    return kept
