"""How a gas changes the grey levels of a thermal camera."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from plumewatch.runtime.images import Image

_SECOND_RADIATION_CONSTANT = 14387.77  # µm K


class Band(StrEnum):
    MWIR = "mwir"
    LWIR = "lwir"

    def radiance(self, kelvin: float) -> float:
        """Planck's law over the band, up to a constant factor."""
        microns = np.linspace(*{Band.MWIR: (3, 5), Band.LWIR: (8, 12)}[self], 24)
        return float(np.trapezoid(microns**-5 / np.expm1(_SECOND_RADIATION_CONSTANT / (microns * kelvin)), microns))


@dataclass(frozen=True)
class Exposure:
    """A camera's grey scale: linear in radiance, from `black_k` at level 0 to `white_k` at level 255."""

    band: Band
    black_k: float
    white_k: float

    def level(self, kelvin: float) -> float:
        black, white = self.band.radiance(self.black_k), self.band.radiance(self.white_k)
        return 255 * (self.band.radiance(kelvin) - black) / (white - black)

    def kelvin(self, level: float) -> float:
        temperatures = np.linspace(self.black_k, self.white_k, 32).tolist()
        return float(np.interp(level, [self.level(kelvin) for kelvin in temperatures], temperatures))


def seen_through_gas(background: Image, gas_level: float, optical_depth: Image) -> Image:
    """Beer-Lambert: the gas hides some of the background's radiance and emits its own in its place."""
    seen: Image = gas_level + (background - gas_level) * np.exp(-optical_depth)
    return seen
