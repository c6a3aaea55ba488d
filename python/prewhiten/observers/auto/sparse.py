"""Hotelling templates on selected pixels, shrunk towards using fewer still.

With N samples, each entry of (estimated C) w is wrong by about sqrt(C_mm wᵀCw / N). A group lasso
of that strength drops the pixels whose use is within this error. It is solved by reweighting:
pixel m's variance grows by the fraction sqrt(wᵀCw / N) / (the score's spread through pixel m).
"""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.kronecker import KroneckerCovariance
from prewhiten.observers.auto.noiseless_folds import Moments
from prewhiten.observers.auto.pool import Selection

__all__ = ["pooled_frames", "whole_cases"]

_REWEIGHTINGS = 3
# Reweighting starts from these fractions, divided by each pixel's relevance.
_FIRST_INFLATION = 0.03
_FIRST_POOLED_INFLATION = 0.003


def whole_cases(selection: Selection, moments: Moments, relevance: Floats) -> Floats:
    """The paper's covariance, which assumes nothing about time, on the selected pixels."""
    count, pixels = len(selection.cases), selection.pixels
    columns = np.concatenate([selection.cases / math.sqrt(count - 1), moments.objects[..., pixels]])
    noise, signal = moments.noise[:, pixels], moments.signal[:, pixels]
    variance = np.einsum("ljm,ljm->jm", columns, columns)
    weights = _solve(noise + variance * _FIRST_INFLATION / relevance[pixels], columns, signal)
    for _ in range(_REWEIGHTINGS):
        error = float(np.linalg.norm(np.tensordot(columns, weights))) / math.sqrt(count)
        inflation = _inflation(error, np.mean(weights**2 * variance, axis=0))
        weights = _solve(noise + variance * inflation, columns, signal)
    return selection.expand(weights)


def pooled_frames(
    selection: Selection,
    moments: Moments,
    relevance: Floats,
    *,
    lasso: bool = False,
    own_share: float = 0,
) -> Floats:
    """A covariance that separates into time and space, and so takes every frame as a sample.

    `own_share` of the variability is taken from the paper's covariance instead.
    """
    pixels, count = selection.pixels, len(selection.cases)
    frame_noise = moments.noise.mean(axis=0)
    time_noise = np.mean(moments.noise[:, pixels] / frame_noise[pixels], axis=1)
    covariance = KroneckerCovariance.estimate(
        selection.cases, time_noise, selection.noise(frame_noise)
    )
    time, signal = covariance.time, selection.reduce(moments.signal)
    objects = selection.reduce(moments.objects)

    def solve(inflation: Floats, share: float) -> Floats:
        """In the two eigenbases, the separable part of K is diagonal."""
        boxes = np.zeros(selection.boxes.shape[1])  # which are too few to need shrinking
        space = covariance.space_basis(np.concatenate([inflation, boxes]))
        own = [selection.cases * math.sqrt(share / (count - 1))] if share else []
        columns = time.vectors.T @ np.concatenate([objects, *own]) @ space.vectors
        diagonal = 1 + (1 - share) * np.outer(time.values, space.values)
        solved = _solve(diagonal, columns, time.vectors.T @ signal @ space.vectors)
        weights: Floats = time.vectors @ solved @ space.vectors.T
        return weights

    inflation = lasso * _FIRST_POOLED_INFLATION / relevance[pixels]
    for _ in range(_REWEIGHTINGS * lasso):
        # time.vectors⁻¹ is time.vectorsᵀ N_time, so this is C_time^½ times the weights.
        modes = (time.vectors * np.sqrt(time.values)).T * time_noise @ solve(inflation, 0)
        total = max(float(np.sum(modes @ covariance.space * modes)), 0)
        through = np.sum(modes**2, axis=0) * covariance.space.diagonal()
        error = math.sqrt(total / covariance.samples)
        inflation = _inflation(error, through[: len(pixels)])
    return selection.expand(solve(inflation, own_share))


def _inflation(error: float, variance_through: Floats) -> Floats:
    spread = np.sqrt(variance_through)
    return error / (spread + 1e-4 * float(spread.max())) if spread.any() else spread


def _solve(diagonal: Floats, columns: Floats, signal: Floats) -> Floats:
    """(diag + R Rᵀ)⁻¹ signal, through the smaller of R Rᵀ and RᵀR. R's columns come first."""
    whitener = diagonal.ravel() ** -0.5
    b, s = columns.reshape(-1, whitener.size) * whitener, signal.ravel() * whitener
    is_tall = len(b) >= len(s)
    matrix = b.T @ b if is_tall else b @ b.T
    matrix[np.diag_indices(len(matrix))] += 1
    x = np.linalg.solve(matrix, s) if is_tall else s - np.linalg.solve(matrix, b @ s) @ b
    return np.reshape(x * whitener, signal.shape)
