"""Weighted least squares in three unknowns, for kernels. Numba's own solvers need SciPy, which a robot does without."""

from navol.arrays import kernel

Triple = tuple[float, float, float]
Equations = tuple[float, float, float, float, float, float, float, float, float]
"""The normal equations: the upper half of their symmetric matrix, row by row, and then their right side."""


@kernel
def prior(means: Triple, errors: Triple) -> Equations:
    """The equations of a belief in `means`, with the standard deviations `errors`."""
    a, d, f = errors[0] ** -2, errors[1] ** -2, errors[2] ** -2
    return a, 0.0, 0.0, d, 0.0, f, a * means[0], d * means[1], f * means[2]


@kernel
def observed(equations: Equations, slopes: Triple, value: float, weight: float) -> Equations:
    """Add the measurement that the unknowns, times their `slopes`, sum to `value`."""
    (a, b, c, d, e, f, p, q, r), (x, y, z) = equations, slopes
    u, v, w = weight * x, weight * y, weight * z
    return a + u * x, b + u * y, c + u * z, d + v * y, e + v * z, f + w * z, p + u * value, q + v * value, r + w * value


@kernel
def solved(equations: Equations) -> tuple[Triple, Triple]:
    """The unknowns, and their variances."""
    a, b, c, d, e, f, p, q, r = equations
    aa, bb, cc = d * f - e * e, c * e - b * f, b * e - c * d  # The cofactors.
    dd, ee, ff = a * f - c * c, b * c - a * e, a * d - b * b
    scale = 1 / (a * aa + b * bb + c * cc)
    x, y, z = aa * p + bb * q + cc * r, bb * p + dd * q + ee * r, cc * p + ee * q + ff * r
    return (scale * x, scale * y, scale * z), (scale * aa, scale * dd, scale * ff)
