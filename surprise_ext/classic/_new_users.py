"""The bias and the factors of a user whom the fit has not seen. The items stay as they are.

It is a ridge regression that pulls the new user towards the fitted ones: towards their mean, and
the less firmly in a direction in which they differ much. That suits any scale and any settings.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

# The share of the ratings' variance that counts as noise. It gave lower errors than a share of 1
# on four data sets, for SVD and NMF alike.
NOISE_SHARE = 0.5
# Added to every variance, as a share of the largest, so that the covariance has an inverse.
LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class UsualUser:
    """What the vectors of the fitted users say of one more."""

    mean: np.ndarray
    penalty: np.ndarray  # the variance of the noise, over the covariance of the vectors

    @classmethod
    def among(cls, vectors: np.ndarray, ratings: np.ndarray) -> UsualUser:
        mean = vectors.mean(axis=0)
        centred = vectors - mean
        covariance = centred.T @ centred / len(vectors)
        largest = covariance.diagonal().max(initial=0) or LEAST_VARIANCE
        covariance += LEAST_VARIANCE * largest * np.eye(len(mean))
        noise = NOISE_SHARE * ratings.var() or LEAST_VARIANCE
        return cls(mean, noise * np.linalg.inv(covariance))

    def fitted_to(self, items: np.ndarray, targets: np.ndarray, least: np.ndarray) -> np.ndarray:
        """Return the x >= least with the least |items x - targets|^2 plus the penalty on it."""
        left = items.T @ items + self.penalty
        right = items.T @ targets + self.penalty @ self.mean
        vector = np.linalg.solve(left, right)
        if (vector >= least).all():
            return vector

        from scipy.optimize import lsq_linear

        root = np.linalg.cholesky(left).T
        bounded = lsq_linear(root, root @ vector, (least, np.inf), method="bvls").x
        return np.maximum(bounded, least)  # which undoes any round-off
