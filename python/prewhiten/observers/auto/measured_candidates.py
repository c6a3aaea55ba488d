"""The templates that `auto` chooses among, for one set of measured training cases."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import product

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance import estimate_measured
from prewhiten.covariance.measured import MeasuredEstimate
from prewhiten.covariance.stationary import from_cosines, smooth_spectrum, to_cosines
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.hot_pixels import HotPixels
from prewhiten.observers.auto.spot import Spot, fit_spot
from prewhiten.observers.channelized import Moments, channel_outputs, signal_outputs
from prewhiten.observers.channels import Grid, laguerre_gauss
from prewhiten.parallel import Team

__all__ = ["Candidates"]

_WIDTHS = (2 / 3, 1, 1.5, 2.5)  # of the Laguerre-Gauss channels, in the spot's diameters
_COUNTS = (1, 3, 6, 10)
_WINDOWS = (1.5, 3)  # full widths at half maximum, likewise
_BLUR = 1.5  # pixels, as a standard deviation; it covers a signal that is sharp or out of place
_FITTED = "a fitted spot"
_MOST_JOINT_OUTPUTS = 512
_NULL_CASES = 8  # that show how noise alone would pass for a spot
_EXACT_PAIRS = 0.99  # the correlation beyond which a difference of pairs is as good as known


class Candidates:
    """Each is a covariance and an estimate of the signal, or a set of channels.

    `cosines` are the transforms of `classes`, once `hot` has mended them.
    Arrays have the shape (frames, rows, columns).
    """

    def __init__(
        self,
        team: Team,
        classes: list[Ensemble],
        cosines: list[Ensemble],
        hot: HotPixels,
        signal: Floats | None,
    ) -> None:
        self._team, self._classes, self._cosines, self._signal = team, classes, cosines, signal
        self._hot = hot
        self._shape = (classes[0].frames, *classes[0].image_shape)
        self._channels: tuple[float, Floats, Moments] | None = None
        given = None if signal is None else signal.ravel()
        self._local = estimate_measured(team, *self._pair(classes), given)  # also checks the values
        self._difference = self._local.signal.reshape(self._shape)

    @property
    def pair_correlation(self) -> float:
        """Over frequencies: a shared background can rule every pixel, yet only the lowest ones."""
        return self._stationary.pair_correlation

    def makers(self) -> dict[str, Callable[[], Floats]]:
        """Each candidate's name, and what makes its template."""
        signals: dict[str, Callable[[], Floats]] = {self._plain_name: lambda: self._difference}
        if self._signal is None:
            signals[_FITTED] = lambda: self.spot.signal
            for size in _WINDOWS:
                name = f"the mean difference within {size:g} spot diameters"
                signals[name] = partial(self._windowed, size)
        elif self._classes[1:]:  # present cases can show that the given signal is wrong
            signals["the given signal, blurred"] = self._blurred
            signals[_FITTED] = lambda: self._seen_spot.signal
        solvers = {"stationary": self._solve_stationary, "pixelwise": self._solve_local}
        makers: dict[str, Callable[[], Floats]] = {
            f"{kind} plus low-rank covariance, on {name}": partial(solve, signal)
            for (kind, solve), (name, signal) in product(solvers.items(), signals.items())
        }
        if not self._classes[1:]:
            # The rest can stake everything on fine detail, which only present cases show is real.
            return makers
        deep = f"fully whitened stationary plus low-rank covariance, on {self._plain_name}"
        makers[deep] = self._solve_deep
        frames = self._shape[0]
        ways = ["summed", *["joint"] * (1 < frames <= _MOST_JOINT_OUTPUTS // _COUNTS[-1])]
        for width, count, way in product(_WIDTHS, _COUNTS, ways):
            name = f"Laguerre-Gauss channels: {count}, {width:.2g} spot diameters wide"
            makers[name + f", frames {way}" * (frames > 1)] = partial(
                self._tuned, width, count, way
            )
        return makers

    @property
    def favourite(self) -> str:
        """The candidate that stands unless the data speak against it."""
        is_known = self._signal is not None or self.pair_correlation > _EXACT_PAIRS
        signal = self._plain_name if is_known else _FITTED
        return f"stationary plus low-rank covariance, on {signal}"

    @property
    def _plain_name(self) -> str:
        return "the mean difference" if self._signal is None else "the given signal"

    @cached_property
    def spot(self) -> Spot:
        """That of the given signal, or else of the mean difference."""
        return self._seen_spot if self._signal is None else self._fit(self._stationary.signal, 1)

    def spot_of(self, name: str) -> Spot:
        """The spot that the named candidate uses."""
        return self._seen_spot if name.endswith(_FITTED) else self.spot

    @cached_property
    def _seen_spot(self) -> Spot:
        difference = self._stationary.signal
        if self._signal is not None:
            absent, present = self._stationary.covariance.factor.vectors.means
            difference = present - absent
        return self._fit(difference, self.pair_correlation)

    def _fit(self, difference: Floats, exactness: float) -> Spot:
        precision = 1 / sum(1 / len(one) for one in self._classes) / max(1 - exactness, 1e-6)
        spectrum = self._stationary.variances.reshape(self._shape)
        absent, mean = self._cosines[0], self._stationary.covariance.factor.vectors.means[0]
        noise = absent.read(slice(_NULL_CASES)) - mean.reshape(self._shape)
        noise *= math.sqrt(len(absent) / (len(absent) - 1))
        return fit_spot(difference.reshape(self._shape), noise, spectrum, precision)

    @cached_property
    def _stationary(self) -> MeasuredEstimate:
        return self._estimate_stationary(deep=False)

    def _estimate_stationary(self, *, deep: bool) -> MeasuredEstimate:
        def spectrum(variances: Floats, _: float) -> Floats:
            return smooth_spectrum(variances.reshape(self._shape), deep=deep).ravel()

        signal = to_cosines(self._hot.mended(self._difference)).ravel()
        return estimate_measured(self._team, *self._pair(self._cosines), signal, spectrum)

    @staticmethod
    def _pair(classes: list[Ensemble]) -> tuple[Ensemble, Ensemble | None]:
        return classes[0], classes[1] if classes[1:] else None

    def _solve_stationary(self, signal: Callable[[], Floats]) -> Floats:
        cosines = to_cosines(self._hot.mended(signal()))
        return self._hot.template(from_cosines(self._solve(self._stationary, cosines)))

    def _solve_deep(self) -> Floats:
        estimate = self._estimate_stationary(deep=True)
        return self._hot.template(from_cosines(self._solve(estimate, estimate.signal)))

    def _solve_local(self, signal: Callable[[], Floats]) -> Floats:
        return self._solve(self._local, signal())

    def _solve(self, estimate: MeasuredEstimate, signal: Floats) -> Floats:
        if not signal.any():
            return signal
        return estimate.covariance.solution(signal.flatten()).values.reshape(self._shape)

    @property
    def _grid(self) -> Grid:
        return Grid.about(self._shape[1:], self.spot.row, self.spot.column)

    def _blurred(self) -> Floats:
        from scipy.ndimage import gaussian_filter

        return np.asarray(gaussian_filter(self._difference, (0, _BLUR, _BLUR)))

    def _windowed(self, size: float) -> Floats:
        width = size * self.spot.diameter
        return self._difference * np.exp(-4 * math.log(2) * self._grid.squared_radius / width**2)

    def _tuned(self, width: float, count: int, way: str) -> Floats:
        if not self._channels or self._channels[0] != width:  # one width is held at a time
            self._channels = width, *self._seen_through(width)
        _, channels, (difference, covariance) = self._channels
        weights = Moments(difference[:, :count], covariance[:, :count, :, :count]).weights(way)
        return np.tensordot(
            weights if way == "joint" else weights[:1], channels[:count], 1
        ) * np.ones((self._shape[0], 1, 1))

    def _seen_through(self, width: float) -> tuple[Floats, Moments]:
        channels = laguerre_gauss(self._grid, width * self.spot.diameter, _COUNTS[-1])
        outputs = [channel_outputs(self._team, one, channels) for one in self._classes]
        signal = signal_outputs(self._difference, channels)
        if self._shape[0] > _MOST_JOINT_OUTPUTS // _COUNTS[-1]:
            outputs = [one.sum(axis=1, keepdims=True) for one in outputs]
            signal = signal.sum(axis=0, keepdims=True)
        return channels, Moments.measured(outputs, signal)
