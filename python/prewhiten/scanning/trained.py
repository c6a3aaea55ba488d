"""The background from a training ensemble: K = D + RRᵀ, by the Woodbury identity.

With Q = I + RᵀD⁻¹R, a source s at any position has

    sᵀK⁻¹s = sᵀD⁻¹s - |Q^-½ RᵀD⁻¹s|²

and each of the L entries of RᵀD⁻¹s, over all positions, is one correlation with the PSF.

The sky's level in each frame is unknown. With U the frames' indicators, the data and the source
each lose their best-fitting levels, (UᵀK⁻¹U)⁻¹UᵀK⁻¹ of them.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats, shape_text
from prewhiten.covariance import estimate_measured, estimate_noiseless
from prewhiten.errors import InputError
from prewhiten.io.sources import Source
from prewhiten.observers import Method, Training
from prewhiten.observers.budget import hotelling_bytes
from prewhiten.observers.training import read_absent
from prewhiten.parallel import Team
from prewhiten.parallel.slabs import pixel_run_bytes, settle
from prewhiten.progress import track
from prewhiten.scanning.cube import Cube, is_constant
from prewhiten.scanning.detector import LEAST_COVERAGE, Maps
from prewhiten.scanning.null_peaks import highest_peaks
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.spikes import find_spikes

__all__ = ["TrainedDetector"]

_LEAST_SHARE = 1e-6  # of sᵀD⁻¹s; below it, the difference has lost its digits


class TrainedDetector:
    """The cases are sequences like the cube, or single frames that serve for each of its frames."""

    def __init__(
        self, team: Team, sky: Sky, psf: Psf, train: Source, read_noise: Source | None
    ) -> None:
        self._team, self._sky = team, sky
        absent = read_absent(train, None, "The training ensemble")
        shape = len(sky.radians), *sky.shape
        if absent.case_shape not in (shape, sky.shape):
            raise InputError(
                f"{absent.name} holds {absent}, but the cube is {shape_text(shape)}. Train on "
                "sequences of that shape, or on single frames of that size."
            )
        training = Training.of(absent, None, signal=None, read_noise=read_noise, roi=None)
        own_bytes = hotelling_bytes(team, training, Method()) + 40 * len(absent) * sky.radius.size
        (absent,) = settle(team, [absent], own_bytes, pixel_run_bytes([absent]))
        self.summary, anything = absent.summary, np.ones(absent.pixels)  # estimates want a signal
        self._covariance = (
            estimate_measured(team, absent, None, anything)
            if training.read_variance is None
            else estimate_noiseless(
                team, absent, None, anything, training.read_variance, exact=True
            )
        ).covariance
        self._mean = self._covariance.factor.vectors.means[0].reshape(-1, *sky.shape)

        rows, columns = (
            fft.next_fast_len(n + m, True) for n, m in zip(sky.shape, psf.image.shape, strict=True)
        )
        self._padded = rows, columns
        self._transfer = psf.transfer(self._padded)
        self._sharpening = sky.sharpening(fft.fftfreq(rows)[:, None], fft.rfftfreq(columns))
        self._fwhm = psf.fwhm
        # The last step completes these three: K's diagonal, (UᵀK⁻¹U)⁻¹ and the peaks.
        self._variances = self._covariance.diagonal.reshape(self._mean.shape)
        self._level_covariance = self.null_peaks = np.empty(0)
        self._expected = self._find_expected(is_noiseless=read_noise is not None)

    def __call__(self, cube: Cube) -> Maps:
        match, known = np.zeros(self._sky.shape), np.zeros(self._sky.shape)
        for frames, case in self._cases(cube):
            deviation, is_known = self._deviation(case)
            known += is_known.sum(axis=0) / len(cube)
            levels = self._level_covariance @ self._solved(deviation).sum(axis=(1, 2))
            solved = self._solved(deviation - is_known * levels[:, None, None])
            self._add(self._correlate(solved * is_known), frames, match)
        engine = self._team.engine
        coverage, in_field = (self._sky.mean_aligned(engine, one) for one in (known, known * 0 + 1))
        response, variance = self._expected * coverage / np.maximum(in_field, 1e-9)
        return Maps(match, response, variance, coverage)

    def _cases(self, cube: Cube) -> Iterator[tuple[slice, Floats]]:
        """The cube in parts that are shaped like a training case, and which frames they are."""
        if len(self._mean) > 1:
            yield slice(None), np.concatenate([frames for _, frames in cube])
            return
        for chunk, frames in cube:
            for index, frame in enumerate(frames, chunk.start):
                yield slice(index, index + 1), frame[None]

    def _deviation(self, case: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """From the mean, and roughly level, so that it can be 0 where it is not known."""
        is_known = ~np.isnan(case) & ~is_constant(case)[:, None, None]
        deviation = case - self._mean
        for frame, is_used in zip(deviation, is_known, strict=True):
            frame -= np.median(frame[is_used]) if is_used.any() else 0
        is_known &= ~find_spikes(deviation / np.sqrt(self._variances), self._fwhm)
        return np.where(is_known, deviation, 0), is_known

    def _solved(self, case: Floats) -> Floats:
        return self._covariance.solve(case.reshape(self._covariance.case_shape)).reshape(case.shape)

    def _correlate(self, images: Floats, transfer: Floats | None = None) -> Floats:
        """With the PSF, unless another `transfer` function is given."""
        kernel = (self._transfer if transfer is None else transfer).conj() * self._sharpening
        threads, (rows, columns) = self._team.engine.threads, self._sky.shape
        spectra = fft.rfft2(images, self._padded, workers=threads) * kernel
        return np.asarray(fft.irfft2(spectra, self._padded, workers=threads)[..., :rows, :columns])

    def _add(self, images: Floats, frames: slice, total: Floats) -> None:
        """Aligning is done in single precision, so first bring the images into its range."""
        part, unit = np.zeros(self._sky.shape), float(np.abs(images).max()) or 1.0
        self._sky.add_aligned(self._team.engine, images / unit, frames, part)
        total += part * unit

    def _find_expected(self, *, is_noiseless: bool) -> Floats:
        """The maps a, and the variance of b."""
        covariance, sky, fwhm = self._covariance, self._sky, self._fwhm
        engine, shape = self._team.engine, sky.shape
        (cases,), trust = covariance.factor.terms, 1 / covariance.diagonal.reshape(self._mean.shape)

        def over_frames(images: Floats, frames: slice = slice(None)) -> Floats:
            """For sequences a source's path is summed here; for single frames, at the end."""
            if len(self._mean) == 1:
                return np.asarray(images[0])
            total = np.zeros(shape)
            self._add(images, frames, total)
            return total

        squared = fft.rfft2(fft.irfft2(self._transfer, self._padded) ** 2)
        white = over_frames(self._correlate(trust, squared))
        # Cases that share no structure get no weight, but their own b is still wanted.
        weights = np.where(covariance.weights > 0, covariance.weights, 1e-8)
        seen, sums = np.empty((len(cases), *shape)), np.empty((len(cases), len(trust)))
        for case in track(range(len(cases)), "Correlating"):
            column = (cases.read(slice(case, case + 1))[0] - self._mean) * weights[case]
            self._variances += column**2
            seen[case] = over_frames(self._correlate(column * trust))
            sums[case] = np.sum(column * trust, axis=(1, 2))  # RᵀD⁻¹U
        # Row i of Q⁻¹RᵀD⁻¹s is case i's own b. Over Q⁻¹ᵢᵢ, it is that of a K without the case.
        root = np.eye(len(cases))
        for factor in covariance.roots_of_q:
            root = factor.forward(root)
        explained = root @ seen.reshape(len(cases), -1)
        lost = np.einsum("lp,lp->p", explained, explained).reshape(shape)

        sums = root @ sums
        self._level_covariance = np.linalg.pinv(np.diag(trust.sum(axis=(1, 2))) - sums.T @ sums)
        flat = enumerate(self._correlate(trust))
        overlap = np.stack([over_frames(one[None], slice(k, k + 1)).ravel() for k, one in flat])
        overlap -= sums.T @ explained  # UᵀK⁻¹s
        levels = self._level_covariance @ overlap
        lost += np.einsum("fp,fp->p", overlap, levels).reshape(shape)
        explained -= sums @ levels

        response = np.maximum(white - lost, _LEAST_SHARE * np.abs(white))
        own = (root.T @ explained).reshape(seen.shape)
        held_out = own / (weights * np.sum(root**2, axis=0))[:, None, None]
        variance = np.einsum("lrc,lrc->rc", held_out, held_out) / len(cases)
        # Photon and read noise, wᵀDw, which noiseless cases lack.
        lacking = is_noiseless * np.maximum(response - np.einsum("lrc,lrc->rc", own, own), 0)
        variance += lacking
        # Few cases give a ragged ratio.
        ratio = ndimage.gaussian_filter(variance / np.maximum(response, math.ulp(0)), fwhm / 4)
        expected = np.stack([response, ratio * response])
        # A single frame's peak is that of a cube whose speckles all last, which is the worst case.
        is_seen = sky.mean_aligned(engine, np.ones(shape)) >= LEAST_COVERAGE
        self.null_peaks = highest_peaks(held_out, expected, lacking, is_seen, sky.radius, fwhm)
        if len(self._mean) > 1:
            return expected
        return np.stack([sky.mean_aligned(engine, one) for one in expected]) * len(sky.radians)
