"""Sequence impedances from the matrix of a line's conductors."""

import numpy as np
from numpy.typing import NDArray


def sequence_values(
    matrix: NDArray[np.complex128], neutral: NDArray[np.bool_], *, earthed: bool = True
) -> tuple[complex, complex]:
    """Positive and zero sequence, between phase and neutral. Both are the loop's value on a single-phase line.

    A neutral that is `earthed` along the way has no voltage, which is Kron's reduction. Any other carries all the
    current back.

    >>> cable, neutral = np.diag([0.2, 0.2, 0.2, 0.2 + 0j]), np.arange(4) == 3
    >>> np.round(sequence_values(cable, neutral, earthed=False), 3).real.tolist()
    [0.2, 0.8]
    """
    phases = matrix[~neutral][:, ~neutral]
    if not len(phases) or not np.isfinite(matrix).all():
        return complex(np.nan, np.nan), complex(np.nan, np.nan)
    if neutral.any():
        out, back, own = matrix[~neutral][:, neutral], matrix[neutral][:, ~neutral], matrix[neutral][:, neutral]
        phases = phases - (out @ np.linalg.pinv(own) @ back if earthed else out[:, :1] + back[:1] - own[0, 0])
    diagonal = np.trace(phases) / len(phases)
    mutual = (phases.sum() - np.trace(phases)) / max(phases.size - len(phases), 1)
    return complex(diagonal - mutual), complex(diagonal + 2 * mutual)
