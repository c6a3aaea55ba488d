"""The templates that `auto` chooses among, for one set of measured training cases."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.covariance import estimate_measured
from prewhiten.covariance.measured import MeasuredEstimate
from prewhiten.covariance.stationary import floored, from_cosines, smooth_spectrum, to_cosines
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.region import Region
from prewhiten.observers.auto.hot_pixels import HotPixels
from prewhiten.observers.auto.spot import Spot, SpotFinder
from prewhiten.observers.channelized import Moments, channel_outputs, signal_outputs
from prewhiten.observers.channels import Grid, laguerre_gauss
from prewhiten.parallel import Team

__all__ = ["Candidates"]

_WIDTHS = (2 / 3, 1, 1.5, 2.5)  # of the Laguerre-Gauss channels, in the spot's diameters
_COUNTS = (1, 3, 6, 10)
_REACH = 4.5  # in widths; beyond it, those channels are under 1e-13 of their peaks
_WINDOWS = (1.5, 3)  # full widths at half maximum, likewise
_BLUR = 1.5  # pixels, as a standard deviation; it covers a signal that is sharp or out of place
_FITTED = "a fitted spot"
_MOST_JOINT_OUTPUTS = 512
_NULL_CASES = 8  # that show how noise alone would pass for a spot
_EXACT_PAIRS = 0.99  # the correlation beyond which a difference of pairs is as good as known


class Candidates:
    """Each is a covariance and an estimate of the signal, or a set of channels.

    `cosines` are the transforms of `classes`, once `hot` has mended them. A fold's
    candidates name those of the `whole` training set.
    Arrays have the shape (frames, rows, columns).
    """

    def __init__(
        self,
        team: Team,
        classes: list[Ensemble],
        cosines: list[Ensemble],
        hot: HotPixels,
        signal: Floats | None,
        whole: Candidates | None = None,
    ) -> None:
        self._team, self._classes, self._cosines, self._signal = team, classes, cosines, signal
        self._hot, self._whole = hot, whole
        self._shape = (classes[0].frames, *classes[0].image_shape)
        self._deep_spectrum = np.empty(0)  # found with the stationary estimate
        self._channels: tuple[float, tuple[slice, slice], Floats, Moments] | None = None
        given = None if signal is None else signal.ravel()
        self._local = estimate_measured(team, *self._pair(classes), given)  # also checks the values
        self._difference = self._local.signal.reshape(self._shape)

    def of_fold(self, kept: list[NDArray[np.bool_]]) -> Candidates:
        """The same candidates, fitted on the `kept` cases of each class."""
        classes, cosines = (
            [one[mask] for one, mask in zip(side, kept, strict=True)]
            for side in (self._classes, self._cosines)
        )
        return Candidates(self._team, classes, cosines, self._hot, self._signal, self)

    @property
    def midpoint(self) -> Floats:
        """The mean of the class means, flat."""
        return np.asarray(self._local.covariance.factor.vectors.means.mean(axis=0))

    @property
    def pair_correlation(self) -> float:
        """Over frequencies: a shared background can rule every pixel, yet only the lowest ones."""
        return self._stationary.pair_correlation

    def makers(self) -> dict[str, Callable[[], Floats]]:
        """Each candidate's name, and what makes its template."""
        # None stands for the signal that the estimates were given, and have already projected.
        signals: dict[str, Callable[[], Floats] | None] = {self._plain_name: None}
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
        finder = (self._whole or self)._finder  # it knows nothing of the signal, so folds share it
        return finder.fit(difference.reshape(self._shape), spectrum, precision)

    @cached_property
    def _finder(self) -> SpotFinder:
        absent, mean = self._cosines[0], self._stationary.covariance.factor.vectors.means[0]
        noise = absent.read(slice(_NULL_CASES))
        noise -= mean.reshape(self._shape)
        noise *= math.sqrt(len(absent) / (len(absent) - 1))
        return SpotFinder(noise, self._stationary.variances.reshape(self._shape))

    @cached_property
    def _stationary(self) -> MeasuredEstimate:
        def spectrum(variances: Floats, _: float) -> Floats:
            smooth = smooth_spectrum(variances.reshape(self._shape))
            self._deep_spectrum = smooth.ravel()
            return floored(smooth).ravel()

        signal = to_cosines(self._hot.mended(self._difference)).ravel()
        return estimate_measured(self._team, *self._pair(self._cosines), signal, spectrum)

    @staticmethod
    def _pair(classes: list[Ensemble]) -> tuple[Ensemble, Ensemble | None]:
        return classes[0], classes[1] if classes[1:] else None

    def _solve_stationary(self, signal: Callable[[], Floats] | None) -> Floats:
        cosines = to_cosines(self._hot.mended(signal())) if signal else None
        return self._hot.template(from_cosines(self._solve(self._stationary, cosines)))

    def _solve_deep(self) -> Floats:
        estimate = self._stationary
        if not np.array_equal(estimate.variances, self._deep_spectrum):  # the floor was reached
            estimate = estimate_measured(
                self._team,
                *self._pair(self._cosines),
                estimate.signal,
                lambda *_: self._deep_spectrum,
            )
        return self._hot.template(from_cosines(self._solve(estimate)))

    def _solve_local(self, signal: Callable[[], Floats] | None) -> Floats:
        return self._solve(self._local, signal() if signal else None)

    def _solve(self, estimate: MeasuredEstimate, signal: Floats | None = None) -> Floats:
        if signal is not None and not signal.any():
            return signal
        right, projection = (
            (estimate.signal, estimate.projection) if signal is None else (signal, None)
        )
        return estimate.covariance.solution(right.ravel(), projection).values.reshape(self._shape)

    @property
    def _grid(self) -> Grid:
        return Grid.about(self._shape[1:], self.spot.row, self.spot.column)

    def _blurred(self) -> Floats:
        from scipy.ndimage import gaussian_filter

        return np.asarray(gaussian_filter(self._difference, (0, _BLUR, _BLUR)))

    def _windowed(self, size: float) -> Floats:
        width = size * self.spot.diameter
        y, x = (np.exp(-4 * math.log(2) * (one / width) ** 2) for one in self._grid)
        return self._difference * np.outer(y, x)

    def _tuned(self, width: float, count: int, way: str) -> Floats:
        if not self._channels or self._channels[0] != width:  # one width is held at a time
            self._channels = width, *self._seen_through(width * self.spot.diameter)
        _, window, channels, (difference, covariance) = self._channels
        weights = Moments(difference[:, :count], covariance[:, :count, :, :count]).weights(way)
        template = np.zeros(self._shape)
        template[:, *window] = np.tensordot(
            weights if way == "joint" else weights[:1], channels[:count], 1
        )
        return template

    def _seen_through(self, width: float) -> tuple[tuple[slice, slice], Floats, Moments]:
        """The window that channels of this width reach, the channels, and their outputs."""
        grid, reach = self._grid, _REACH * width
        rows, columns = (slice(*np.searchsorted(one, (-reach, reach)).tolist()) for one in grid)
        channels = laguerre_gauss(Grid(grid.y[rows], grid.x[columns]), width, _COUNTS[-1])
        outputs = [
            channel_outputs(self._team, _cropped(one, rows, columns), channels)
            for one in self._classes
        ]
        signal = signal_outputs(self._difference[:, rows, columns], channels)
        if self._shape[0] > _MOST_JOINT_OUTPUTS // _COUNTS[-1]:
            outputs = [one.sum(axis=1, keepdims=True) for one in outputs]
            signal = signal.sum(axis=0, keepdims=True)
        return (rows, columns), channels, Moments.measured(outputs, signal)


def _cropped(cases: Ensemble, rows: slice, columns: slice) -> Ensemble:
    """`rows` and `columns` count within the cases' region."""
    outer = cases.region or Region.parse(":,:", cases.image_shape)
    inner = Region(outer.rows[rows], outer.columns[columns], outer.image_shape)
    return cases if inner == outer else cases.within(inner)
