"""The statistics of the atmosphere: its spectrum, its layers, and what propagation does to them.

Spatial frequencies are in cycles a metre, and phases in radians at the imaging wavelength.
"""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.simulate.settings import AoSettings

__all__ = ["fresnel_factors", "phase_spectrum", "slope_variance_within", "variance_beyond"]

# The 0.023 of the Kolmogorov spectrum, 0.023 r0^(-5/3) f^(-11/3).
KOLMOGOROV = (
    math.gamma(11 / 6) ** 2 / (2 * math.pi ** (11 / 3)) * (24 / 5 * math.gamma(6 / 5)) ** (5 / 6)
)
LAYERS = 48
# The squared distance to the edge of the square |x|, |y| < 1, along evenly spaced directions.
# The square has eight equal sectors, so one is enough for a mean over directions.
SQUARE_EDGE = 1 / np.cos((np.arange(64) + 0.5) / 64 * np.pi / 4) ** 2


def phase_spectrum(frequency_squared: Floats, settings: AoSettings) -> Floats:
    """The von Kármán spectrum of all layers together, in rad² m²."""
    strength = KOLMOGOROV * math.pow(settings.imaging_r0, -5 / 3)
    spectrum: Floats = strength * (frequency_squared + settings.outer_scale**-2) ** (-11 / 6)
    return spectrum


def variance_beyond(limit: float, settings: AoSettings) -> float:
    """The integral of `phase_spectrum` outside the square |f_row|, |f_column| < `limit`, in rad².

    Along a ray from radius f outwards, ∫ Φ f df = (3/5) Φ(f) (f² + 1/L0²).
    """
    edge_squared = limit**2 * SQUARE_EDGE
    rays = (
        3 / 5 * phase_spectrum(edge_squared, settings) * (edge_squared + settings.outer_scale**-2)
    )
    return 2 * np.pi * float(rays.mean())


def slope_variance_within(limit: float, settings: AoSettings) -> float:
    """The integral of f² `phase_spectrum` inside the square |f_row|, |f_column| < `limit`.

    Along a ray it is ∫ Φ f⁴ d(ln f), which for Kolmogorov turbulence falls only as f^(1/3)
    towards the origin; hence a logarithmic grid of 13 decades.
    """
    step = 0.1
    squared = limit**2 * np.outer(SQUARE_EDGE, np.exp(-2 * step * (np.arange(300) + 0.5)))
    rays = step * (phase_spectrum(squared, settings) * squared**2).sum(axis=1)
    return 2 * np.pi * float(rays.mean())


def fresnel_factors(
    frequency_squared: Floats, settings: AoSettings
) -> tuple[Floats, Floats, Floats]:
    """Split turbulence of unit variance into the phase and log-amplitude that reach the pupil.

    A weak ripple φ at height h arrives as phase φ cos θ and log-amplitude φ sin θ, θ = πλhf².
    The layers are independent and move together, so their sum is described exactly by the mean
    of (cos θ, sin θ)ᵀ(cos θ, sin θ) over the profile. This returns its Cholesky factor (a, b, c):
    for independent standard normal u and v, the phase is a u and the log-amplitude b u + c v.
    """
    sin_sin = np.zeros_like(frequency_squared)
    sin_cos = np.zeros_like(frequency_squared)
    if settings.scintillation:
        for height, share in zip(*_layers(settings.turbulence_height), strict=True):
            angle = np.pi * settings.wavelength * height * frequency_squared
            sin_sin += share * np.sin(angle) ** 2
            sin_cos += share * np.sin(2 * angle) / 2
    phase = np.sqrt(1 - sin_sin)
    correlated = sin_cos / phase
    return phase, correlated, np.sqrt(np.maximum(sin_sin - correlated**2, 0))


def _layers(top: float) -> tuple[Floats, Floats]:
    """Heights in metres, and shares of ∫ Cn² dh, of the modified Hufnagel-Valley profile.

    Only the profile's shape is used, since r0 sets its strength.
    """
    # Heights go as the cube of the index, to resolve a ground layer that is 100 m thick.
    index = (np.arange(LAYERS) + 0.5) / LAYERS
    heights = top * index**3
    cn2 = (
        8.16e-54 * heights**10 * np.exp(-heights / 1000)
        + 3.02e-17 * np.exp(-heights / 1500)
        + 1.90e-15 * np.exp(-heights / 100)
    )
    strengths = cn2 * index**2  # a layer's thickness goes as d(height)/d(index)
    return heights, strengths / strengths.sum()
