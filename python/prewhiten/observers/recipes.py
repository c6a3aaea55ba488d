"""The table of observers, and reading a request for one."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import NamedTuple, Self

from prewhiten.errors import InputError
from prewhiten.observers import auto, budget, channelized, hotelling, nonprewhitening
from prewhiten.observers.channels import FAMILIES
from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.settings import Setting, parse_settings
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["OBSERVERS", "Request"]


class _Recipe(NamedTuple):
    fit: Callable[[Team, Training, Method], Fitted]
    own_bytes: Callable[[Team, Training, Method], int]  # held from start to end, whatever it reads
    settings: Mapping[str, Setting] = MappingProxyType({})
    long_exposure: bool = False  # whether it sees only the sum of the frames


OBSERVERS = {
    "auto": _Recipe(auto.auto, auto.auto_bytes),
    "hotelling": _Recipe(hotelling.hotelling, budget.hotelling_bytes),
    "spatial-hotelling": _Recipe(
        hotelling.spatial_hotelling,
        partial(budget.hotelling_bytes, summed=True),
        long_exposure=True,
    ),
    "matched-filter": _Recipe(
        nonprewhitening.matched_filter, budget.vector_bytes, long_exposure=True
    ),
    "npw": _Recipe(nonprewhitening.npw, budget.vector_bytes, {"mean": channelized.MEAN}),
    "npwe": _Recipe(nonprewhitening.npwe, budget.vector_bytes, nonprewhitening.EYE_SETTINGS),
    **{
        name: _Recipe(
            partial(channelized.channelized, family),
            partial(channelized.channelized_bytes, family),
            family.settings | channelized.SETTINGS,
        )
        for name, family in FAMILIES.items()
    },
}


class Request(NamedTuple):
    """An observer as a user asked for it."""

    name: str
    label: str  # the name, with the settings that were given
    method: Method

    @classmethod
    def parse(cls, text: str | None, method: Method, *, measured: bool) -> Self:
        """Read ``name`` or ``name:key=value,...``. None stands for the default."""
        if text is None:  # only a Hotelling observer has blocks
            text = "auto" if measured and method.name == "factored" else "hotelling"
        name, _, rest = "".join(str(text).lower().split()).partition(":")
        if not isinstance(text, str) or name not in OBSERVERS:
            raise InputError(f"There is no observer {text!r}; choose from {', '.join(OBSERVERS)}.")
        known = OBSERVERS[name].settings
        settings = {key: one.default for key, one in known.items()} | parse_settings(
            name, rest, known
        )
        return cls(name, f"{name}:{rest}" if rest else name, method._replace(settings=settings))

    def own_bytes(self, team: Team, training: Training) -> int:
        return OBSERVERS[self.name].own_bytes(team, training, self.method)
