"""The study of Caucci, Barrett and Rodríguez, from simulated telescope to ROC curves."""

from dataclasses import asdict, dataclass
from typing import Any

from prewhiten.arrays import Floats
from prewhiten.evaluation import Evaluation, evaluate
from prewhiten.simulate.adaptive_optics import ao
from prewhiten.simulate.settings import AoSettings, scenario_settings

__all__ = ["Demo", "demo"]

PAPER_OBSERVERS = ("hotelling", "spatial-hotelling", "matched-filter")


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Evaluation):
    """The study's evaluation, with its settings and one noiseless test sequence."""

    scenario: str
    settings: AoSettings
    sample: Floats

    def to_dict(self) -> dict[str, Any]:
        shown = ("contrast", "planet_offset", "r0", "settled")
        settings = {name: value for name, value in asdict(self.settings).items() if name in shown}
        return super().to_dict() | {"scenario": self.scenario, "settings": settings}


def demo(
    scenario: str = "settling",
    *,
    sequences: int = 512,
    read_noise: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
) -> Demo:
    """Train the paper's three observers on simulated sequences, and test on as many others."""
    absent, present = ao(scenario, sequences=2 * sequences, seed=seed, threads=threads)
    evaluation = evaluate(
        absent, present, read_noise=read_noise, observer=PAPER_OBSERVERS, seed=seed, threads=threads
    )
    return Demo(
        **vars(evaluation),
        scenario=scenario,
        settings=scenario_settings(scenario),
        sample=present[-1].copy(),
    )
