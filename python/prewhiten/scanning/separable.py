"""The background of one sequence, from that sequence alone.

In each ring about the star and each band of spatial frequencies, the covariance is separable:

    K = D^½ (Σ_bands C_time ⊗ band) D^½

D is the smoothed variance of each pixel. C_time is frames x frames, and its samples are the pixels
of the nearby rings. Its scale in each band whitens in space, and its shape whitens in time. Fine
detail decorrelates sooner than the halo does, which is why each band has its own.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.parallel import Team
from prewhiten.progress import track
from prewhiten.scanning.bands import Band, make_bands
from prewhiten.scanning.cube import Cube, Moments
from prewhiten.scanning.detector import Maps
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.rings import radial_mean
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.spikes import find_spikes
from prewhiten.scanning.working_copy import WorkingCopy

__all__ = ["SeparableDetector"]

# Lengths are in PSF widths.
_RING_GROWTH = 1.12  # rings are one width wide, or this much wider than their radius
_RING_WINDOW = 1.5  # the standard deviation, in rings, of the window that samples C_time
_LOCAL = 0.45  # and of those that smooth the variance of a pixel
_SCALING = 0.8  # the share of the variance, in logarithm, that is divided out before filtering
_NOISELESS = 1e-14  # of the largest variance; single precision loses what is below it
_CHORD_BINS = 400
_PIECE_VALUES = 1 << 20


class SeparableDetector:
    """Each call estimates K from the cube that it is given."""

    def __init__(self, team: Team, sky: Sky, psf: Psf, resources: ExitStack) -> None:
        self._team, self._sky, self._fwhm = team, sky, psf.fwhm
        self.null_peaks = np.empty(0)
        self._moves = bool(np.ptp(sky.radians) > 0)
        rows, columns = (fft.next_fast_len(n + math.ceil(2 * psf.fwhm), True) for n in sky.shape)
        self._padded = rows, columns
        self._bands = [*make_bands(psf, sky, self._padded)]
        # How far apart a source lies in each two frames, for unit radius, in bins.
        chords = 2 * np.abs(np.sin(np.subtract.outer(sky.radians, sky.radians) / 2)).ravel()
        self._chords = chords.max() * np.linspace(0, 1, _CHORD_BINS) ** 2
        self._chord_bins = np.searchsorted((self._chords[1:] + self._chords[:-1]) / 2, chords)
        self._pool = resources.enter_context(ThreadPoolExecutor(team.engine.threads))

        radius, edges = sky.radius.ravel(), [0.0]
        while edges[-1] <= radius.max():
            edges.append(max(edges[-1] + psf.fwhm, edges[-1] * _RING_GROWTH))
        self._edges, self._order = np.array(edges), np.argsort(radius, kind="stable")
        self._places = np.argsort(self._order)
        self._radius = radius[self._order]
        self._ends = np.searchsorted(self._radius, edges)

        # Each band of each frame, with its pixels in order of radius.
        shape = (len(self._bands), len(sky.radians), radius.size)
        self._copy = WorkingCopy(shape, team.room // 2, resources)

    def __call__(self, cube: Cube) -> Maps:
        moments, self._chunks = cube.moments(), cube.chunks()
        scale, is_live = self._scale(cube, moments)
        self._filter(cube, moments.mean if self._moves else self._halo(moments, is_live), scale)
        live = is_live.ravel()[self._order]
        found = [*self._pool.map(lambda band: self._whiten(band, live), range(len(self._bands)))]
        response, power, usual = self._image(np.sum(found, axis=0))

        # Where the whitened data still vary more than their ring, trust them less.
        power, usual = (
            ndimage.gaussian_filter(one * is_live, _LOCAL * self._fwhm) for one in (power, usual)
        )
        weight = scale * np.minimum(usual / np.maximum(power, 1e-30), 4)
        self._weight = weight / weight.max()
        self._fixed = response * self._weight * scale * moments.known, moments.known * is_live
        return self.aligned(self._sky)

    def aligned(self, sky: Sky) -> Maps:
        """The maps of the last cube. Whitening is the same for angles of either sign."""
        engine, match = self._team.engine, np.zeros(sky.shape)
        for chunk in self._chunks:
            whitened = self._image(self._copy.values[:, chunk].sum(axis=0))
            whitened *= self._weight.astype(np.float32)
            sky.add_aligned(engine, whitened, chunk, match)
            self._copy.release()
        response, coverage = (sky.mean_aligned(engine, one) for one in self._fixed)
        return Maps(match, response, response, coverage)

    def _scale(self, cube: Cube, moments: Moments) -> tuple[Floats, NDArray[np.bool_]]:
        """About 1/σ for each pixel, and 0 where it never varies, as in masks and padding."""
        variance = moments.variance
        if not self._moves:  # the mean stays in, so the halo's roughness counts too
            variance = self._with_roughness(moments)
        is_live = variance > 1e-20 * variance.max()
        if not is_live.any() or not np.isfinite(variance.max()):
            raise InputError(
                f"The frames of {cube.name} are all alike, undefined or out of range, so they show "
                "no noise to measure. Give frames as they were observed, or a training ensemble."
            )
        if cube.edit is None and np.median(variance[variance > 0]) < _NOISELESS * variance.max():
            raise InputError(
                f"Most pixels of {cube.name} hardly vary, so they show no noise to measure. Add "
                "noise to a simulation, mask wild values, or give a training ensemble."
            )
        logs = np.log(variance, where=is_live, out=np.zeros_like(variance))
        level = float(logs[is_live].mean())
        profile = radial_mean(logs, is_live, self._sky.radius, self._fwhm / 3)
        excess, weight = (
            ndimage.gaussian_filter(one * is_live, _LOCAL * self._fwhm)
            for one in (logs - profile, 1.0)
        )
        smooth = profile + excess / np.maximum(weight, 1e-3)
        return np.exp(-(level + _SCALING * (smooth - level)) / 2) * is_live, is_live

    def _with_roughness(self, moments: Moments) -> Floats:
        """Add a ring's typical roughness, since a pixel's own may be a source. Spikes get 0."""
        varies = moments.variance > 0
        if not varies.any():
            return moments.variance
        rough = np.nan_to_num(moments.mean - self._halo(moments, moments.known > 0))
        logs = np.log(
            rough**2 + moments.variance / len(self._sky.radians), where=varies, out=rough * 0
        )
        typical = 2 * np.exp(radial_mean(logs, varies, self._sky.radius, self._fwhm / 3))
        is_sound = varies & ~find_spikes(rough / np.sqrt(typical), self._fwhm)
        return np.where(is_sound, moments.variance + typical, 0)

    def _halo(self, moments: Moments, is_live: NDArray[np.bool_]) -> Floats:
        return radial_mean(np.nan_to_num(moments.mean), is_live, self._sky.radius, 0.5)

    def _filter(self, cube: Cube, mean: Floats, scale: Floats) -> None:
        rows, columns = self._sky.shape
        places = self._order // columns * self._padded[1] + self._order % columns
        for chunk, frames in track(cube, "Filtering", len(cube.chunks())):
            frames -= mean
            scaled = np.multiply(frames, scale, out=np.empty(frames.shape, np.float32))
            scaled[np.isnan(scaled)] = 0
            spectra = fft.rfft2(scaled, self._padded, workers=self._team.engine.threads)

            def keep(
                band: int, spectra: NDArray[np.complex64] = spectra, chunk: slice = chunk
            ) -> None:
                down = fft.ifft(spectra * self._bands[band].filter, axis=1, overwrite_x=True)
                images = fft.irfft(down[:, :rows], self._padded[1]).reshape(len(down), -1)
                np.take(images, places, axis=1, out=self._copy.values[band, chunk], mode="clip")
                self._copy.release()

            list(self._pool.map(keep, range(len(self._bands))))

    def _whiten(self, index: int, live: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
        """Replace a band by C⁻¹ times it. For each pixel, return the response to a unit source, the
        whitened power, and that power's mean over the ring.
        """
        band, values = self._bands[index], self._copy.values[index]
        frames, step = len(values), max(1, _PIECE_VALUES // len(values))
        rings = [
            [slice(first, min(first + step, end)) for first in range(start, end, step)]
            for start, end in pairwise(self._ends)
        ]
        sums = np.zeros((len(rings), frames, frames), np.float32)
        for total, pieces in zip(sums, rings, strict=True):
            for piece in pieces:
                part = self._copy.piece(index, self._chunks, piece)
                total += part @ part.T
        counts = np.array([live[start:end].sum() for start, end in pairwise(self._ends)])

        response, power, usual = np.zeros((3, values.shape[1]))
        for ring, pieces in enumerate(rings):
            if not counts[ring]:
                for run in self._copy.runs(self._chunks):
                    values[run, self._ends[ring] : self._ends[ring + 1]] = 0
                continue
            window = np.exp(-(((np.arange(len(rings)) - ring) / _RING_WINDOW) ** 2) / 2)
            window /= window @ counts
            covariance = np.tensordot(window.astype(np.float32), sums, 1).astype(float)
            inverse = self._loaded_inverse(covariance, 1 / (window**2 @ counts * band.area))
            inside = slice(self._ends[ring], self._ends[ring + 1])
            for piece in pieces:
                part = self._copy.piece(index, self._chunks, piece)
                whitened = inverse.astype(np.float32) @ part
                power[piece] = np.einsum("jp,jp->p", whitened, part)
                for run in self._copy.runs(self._chunks):
                    np.multiply(whitened[run], band.gain, out=values[run, piece])
            usual[inside] = power[inside][live[inside]].mean()
            # A source is among the samples, so C learns a little of it, and removes that much.
            kept = 1 / (1 + usual[inside.start] * band.area * window[ring])
            radii = np.linspace(self._edges[ring], self._edges[ring + 1], 4)
            responses = self._responses(band, inverse, radii)
            response[inside] = kept * band.gain * np.interp(self._radius[inside], radii, responses)
        return response, power, usual

    def _loaded_inverse(self, covariance: Floats, samples: float) -> Floats:
        """Raise the diagonal by the median eigenvalue, since the least ones are sampled worst.

        With fewer samples than frames, only that many eigenvalues are more than rounding.
        """
        eigenvalues = np.linalg.eigvalsh(covariance)
        sampled = eigenvalues[self._moves :][-math.ceil(samples) :]
        load = max(np.median(sampled), 1e-6 * eigenvalues[-1], 1e-20)
        inverse = np.linalg.inv(covariance + load * np.eye(len(covariance)))
        if self._moves:  # the mean over time was removed, from a source too
            inverse -= inverse.mean(axis=0)
            inverse -= inverse.mean(axis=1, keepdims=True)
        return np.asarray(inverse, np.float64)

    def _responses(self, band: Band, inverse: Floats, radii: Floats) -> Floats:
        """sᵀC⁻¹s at each radius: each entry of C⁻¹, times the overlap of two frames' sources."""
        weights = np.bincount(self._chord_bins, inverse.ravel(), len(self._chords))
        return np.asarray(band.overlap_at(np.outer(radii / self._fwhm, self._chords)) @ weights)

    def _image[Real: (np.float32, np.float64)](self, by_radius: NDArray[Real]) -> NDArray[Real]:
        return np.take(by_radius, self._places, axis=-1).reshape(
            *by_radius.shape[:-1], *self._sky.shape
        )
