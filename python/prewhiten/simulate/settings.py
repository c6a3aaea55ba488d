"""The parameters of the adaptive-optics simulator, their limits, and the named scenarios."""

import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from prewhiten.errors import InputError, one_of

__all__ = ["SCENARIOS", "AoSettings", "scenario_settings"]


R0_WAVELENGTH = 500e-9  # m; Fried parameters are quoted here by convention
MOST_LOOP_STEPS = 1_000_000  # in one sequence


def _setting[Value](
    default: Value, description: str, limits: tuple[float, float] = (-math.inf, math.inf)
) -> Value:
    """Declare a field. `limits` are inclusive, and wide: they catch slips such as a wrong unit."""
    return field(default=default, metadata={"help": description, "limits": limits})


@dataclass(frozen=True, kw_only=True)
class AoSettings:
    """A telescope, its atmosphere, loop and camera, and the star and planet that it looks at.

    The defaults are those of Caucci, Barrett and Rodríguez (Optics Express 17(13), 2009) wherever
    the paper gives a figure. Each field's ``metadata["help"]`` describes it and gives its unit.
    """

    aperture: float = _setting(5.0, "Diameter of the primary mirror, in metres.", (0.01, 200))
    obscuration: float = _setting(0.5, "Diameter of the central obscuration, in metres.", (0, 200))
    arms: int = _setting(3, "Number of arms that hold the secondary mirror.", (0, 12))
    arm_width: float = _setting(0.02, "Width of an arm, in metres.", (0, 10))

    r0: float = _setting(0.30, "Fried parameter at 500 nm, in metres.", (1e-3, math.inf))
    outer_scale: float = _setting(
        math.inf, "Outer scale of the turbulence, in metres; inf is Kolmogorov.", (0.1, math.inf)
    )
    turbulence_height: float = _setting(
        24e3, "Height at which the turbulence ends, in metres.", (100, 100e3)
    )
    scintillation: bool = _setting(True, "Whether high turbulence also changes the amplitude.")
    wind_speed: float = _setting(1.25, "Speed of the frozen flow, in metres a second.", (0, 200))
    wind_direction: float = _setting(
        0.0, "Where the wind blows to, in degrees from +column towards +row.", (-360, 360)
    )

    lenslets: int = _setting(32, "Number of wavefront-sensor lenslets across the pupil.", (2, 256))
    loop_rate: float = _setting(1000.0, "Loop steps a second, in hertz.", (1, 1e6))
    gain: float = _setting(0.3, "Gain of the integrator; 0 leaves the loop open.", (0, 1.99))
    settled: bool = _setting(True, "Whether the loop has settled; if not, it closes at frame 0.")

    wavelength: float = _setting(500e-9, "Wavelength of the images, in metres.", (100e-9, 30e-6))
    bandwidth: float = _setting(
        88e-9, "Width of the filter, in metres; it sets only the photon count.", (1e-12, 30e-6)
    )
    throughput: float = _setting(
        0.5, "Photo-electrons in the camera for each photon that enters the pupil.", (1e-9, 1)
    )
    exposure: float = _setting(1e-4, "Exposure of one frame, in seconds.", (1e-9, 1e4))
    frames: int = _setting(25, "Number of frames in a sequence.", (1, MOST_LOOP_STEPS))
    steps_per_frame: int = _setting(
        1, "Number of loop steps from one frame's start to the next.", (1, MOST_LOOP_STEPS)
    )
    image_size: int = _setting(64, "Side of the square image, in pixels.", (2, 1024))
    sampling: float = _setting(2.0, "Plate scale, in pixels per wavelength/aperture.", (0.25, 64))

    star_magnitude: float = _setting(6.0, "V magnitude of the star.", (-30, 40))
    contrast: float = _setting(16.74, "How much fainter the planet is, in magnitudes.", (-30, 40))
    planet_offset: tuple[float, float] = _setting(
        (0.0, 10.0), "Position of the planet from the star, in pixels: row, column."
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))
        self._check_pupil()
        self._check_timing()
        self._check_planet()

    @property
    def star_position(self) -> tuple[float, float]:
        """The star's (row, column). It lies on the centre of a pixel."""
        return (self.image_size // 2, self.image_size // 2)

    @property
    def planet_position(self) -> tuple[float, float]:
        """The planet's (row, column)."""
        row, column = self.star_position
        return (row + self.planet_offset[0], column + self.planet_offset[1])

    @property
    def imaging_r0(self) -> float:
        """The Fried parameter at the wavelength of the images, in metres."""
        return self.r0 * math.pow(self.wavelength / R0_WAVELENGTH, 6 / 5)

    @property
    def lenslet_pitch(self) -> float:
        """The side of a lenslet, projected onto the primary mirror, in metres."""
        return self.aperture / self.lenslets

    @property
    def steps_per_exposure(self) -> float:
        """The exposure in loop steps, rounded so that 3 ms at 1 kHz is exactly 3."""
        return round(self.exposure * self.loop_rate, 12)

    def _check_pupil(self) -> None:
        if self.obscuration > 0.9 * self.aperture:
            raise InputError(
                f"obscuration is {self.obscuration:g} m and aperture is {self.aperture:g} m, which "
                f"leaves almost no pupil; give an obscuration of at most {0.9 * self.aperture:g}."
            )
        if self.arms * self.arm_width > self.aperture:
            raise InputError(
                f"{self.arms} arms with an arm_width of {self.arm_width:g} m hide most of a "
                f"{self.aperture:g} m aperture; give at most {self.aperture / self.arms:g}."
            )

    def _check_timing(self) -> None:
        if self.gain == 0 and self.settled:
            raise InputError(
                "gain is 0, so the loop never settles; give a gain above 0, or turn settled off "
                "for an open loop."
            )
        if self.steps_per_exposure > self.steps_per_frame:
            raise InputError(
                f"exposure is {self.exposure:g} s, but frames start every "
                f"{self.steps_per_frame / self.loop_rate:g} s; shorten it, or raise "
                f"steps_per_frame to {math.ceil(self.steps_per_exposure)}."
            )
        if self.frames * self.steps_per_frame > MOST_LOOP_STEPS:
            raise InputError(
                f"{self.frames} frames of {self.steps_per_frame} loop steps are too many; lower "
                f"frames or steps_per_frame until their product is at most {MOST_LOOP_STEPS}."
            )

    def _check_planet(self) -> None:
        if not all(0 <= place <= self.image_size - 1 for place in self.planet_position):
            star = self.image_size // 2
            raise InputError(
                f"planet_offset is {self.planet_offset}, outside an image of {self.image_size} "
                f"pixels; give offsets from {-star} to {self.image_size - 1 - star}, or raise "
                "image_size."
            )


def _is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not _is_flag(value)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not _is_flag(value)


def _is_pair(value: object) -> bool:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(items, tuple | list) and len(items) == 2 and all(map(_is_number, items))


class _Kind(NamedTuple):
    name: str
    accepts: Callable[[object], bool]
    convert: Callable[[Any], Any]


_KINDS: dict[object, _Kind] = {
    bool: _Kind("True or False", _is_flag, bool),
    int: _Kind("a whole number", _is_whole, int),
    float: _Kind("a number", _is_number, float),
    tuple[float, float]: _Kind("two numbers", _is_pair, lambda pair: tuple(map(float, pair))),
}


def _checked(setting: Field[Any], value: Any) -> object:
    """Return `value` as the plain Python type of `setting`, or say what is wrong with it."""
    kind = _KINDS[setting.type]
    low, high = setting.metadata["limits"]
    bounded = setting.type in (int, float)
    if kind.accepts(value) and (not bounded or low <= value <= high):  # NaN fails the comparison
        return kind.convert(value)
    wanted = f"{kind.name} from {low:.7g} to {high:.7g}" if bounded else kind.name
    raise InputError(f"{setting.name} is {value!r}; give {wanted}. {setting.metadata['help']}")


SCENARIOS: dict[str, AoSettings] = {
    # As published. The planet gives 0.17 photons in a sequence, so no observer can find it.
    "paper": AoSettings(),
    # The seeing is that which gives the paper's Strehl ratio, 0.67.
    "steady": AoSettings(r0=0.132, contrast=9.0),
    # The first frames are seeing-limited and the last are sharp, so their order matters.
    "settling": AoSettings(settled=False, contrast=10.0, planet_offset=(10.0, 8.0)),
}


def scenario_settings(scenario: str, **settings: Any) -> AoSettings:
    """Return the settings of a named scenario, with some of them replaced."""
    one_of("scenario", scenario, SCENARIOS)
    names = [setting.name for setting in fields(AoSettings)]
    for name in settings:
        one_of("setting", name, names)
    return replace(SCENARIOS[scenario], **settings)
