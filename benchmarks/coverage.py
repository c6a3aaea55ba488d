"""How often the 95% intervals of `roc` and `compare` hold the true value, by simulation.

    python benchmarks/coverage.py [--studies N] [--seed N]

A score is a sum of normal terms, for its group, its own noise and its object, so every true value
has a closed form. The skewed design takes the exponential of that sum.
"""

import argparse
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from prewhiten.stats import compare, roc

NORMAL = NormalDist()
RIVAL_NOISE = 0.5  # the second observer's score is the first's plus noise of this deviation


@dataclass(frozen=True)
class Study:
    """Absent scores have unit variance, of which `shared` is common to a group."""

    name: str
    absent: int
    present: int
    signal: float = 1.0
    false_alarm: float = 0.1
    groups: int = 0
    shared: float = 0.0
    objects: int = 0
    object_variance: float = 0.0
    skewed: bool = False

    def labels(self) -> dict[str, np.ndarray]:
        """The `groups` and `objects` arguments. Every object meets every group."""
        labels = {}
        if self.groups:
            labels["groups"] = np.arange(self.present) % self.groups
        if self.objects:
            labels["objects"] = np.arange(self.present) // self.groups % self.objects
        return labels

    def draw(self, rng: np.random.Generator) -> dict[str, list[np.ndarray]]:
        """Two observers' absent and present scores for the same cases."""
        first = self._noise(rng)
        first[1] += self.signal
        if self.objects:
            strengths = rng.normal(0, math.sqrt(self.object_variance), self.objects)
            first[1] += strengths[self.labels()["objects"]]
        second = [a + RIVAL_NOISE * b for a, b in zip(first, self._noise(rng), strict=True)]
        if self.skewed:
            first = [np.exp(scores) for scores in first]
        return {"first": first, "second": second}

    def _noise(self, rng: np.random.Generator) -> list[np.ndarray]:
        common = 0.0
        if self.groups:
            common = rng.normal(0, math.sqrt(self.shared), self.groups)[self.labels()["groups"]]
        own = math.sqrt(1 - self.shared)
        return [common + rng.normal(0, own, count) for count in (self.absent, self.present)]

    def truth(self) -> tuple[float, float, float, float]:
        """The AUC, d′, the detection rate, and the first observer's lead in AUC."""
        variance = 2 + self.object_variance  # of a present score minus an absent one
        auc = NORMAL.cdf(self.signal / math.sqrt(variance))
        rival_auc = NORMAL.cdf(self.signal / math.sqrt(variance + 2 * RIVAL_NOISE**2))
        d_prime = self.signal / math.sqrt(variance / 2)
        if self.skewed:  # from the log-normal's moments
            gain = math.exp(self.signal)
            d_prime = (gain - 1) / math.sqrt((math.e - 1) * (1 + gain**2) / 2)
        threshold = NORMAL.inv_cdf(1 - self.false_alarm)
        rate = NORMAL.cdf((self.signal - threshold) / math.sqrt(1 + self.object_variance))
        return auc, d_prime, rate, auc - rival_auc


TRIALS = {"absent": 2048, "present": 2048, "false_alarm": 0.01, "signal": 1.5}
STUDIES = [
    Study("Independent, 10 + 10", 10, 10),
    Study("Independent, 200 + 25", 200, 25),
    Study("Independent, 100 + 100", 100, 100, signal=2.0, false_alarm=0.01),
    Study("Independent, 2048 + 2048", **TRIALS),
    Study("AUC 0.98, 50 + 50", 50, 50, signal=3.0),
    Study("Log-normal, 100 + 100", 100, 100, skewed=True),
    Study("2048 trials, 16 groups", **TRIALS, groups=16, shared=0.5),
    Study("2048 trials, 128 groups", **TRIALS, groups=128, shared=0.5),
    Study("2048 trials, 16 groups, 90% shared", **TRIALS, groups=16, shared=0.9),
    Study("5 independent pairs", 5, 5, signal=1.5, false_alarm=0.2, groups=5),
    Study("20 pairs, half shared", 20, 20, signal=1.5, groups=20, shared=0.5),
    Study("10 same-noise pairs", 10, 10, signal=0.5, groups=10, shared=1.0),
    Study("100 same-noise pairs", 100, 100, signal=0.2, groups=100, shared=1.0),
    Study(
        "2048 trials, 32 groups x 8 objects",
        **TRIALS,
        groups=32,
        shared=0.5,
        objects=8,
        object_variance=0.1,
    ),
    *(
        Study(
            f"Faint, 2048 trials, {groups} groups, {shared:.1%} shared",
            **TRIALS | {"signal": signal},
            groups=groups,
            shared=shared,
        )
        for groups, shared, signal in ((32, 0.99, 0.04), (16, 0.99, 0.15), (32, 0.999, 0.03))
    ),
    Study("Faint, 5 pairs, 90% shared", 5, 5, signal=0.2, false_alarm=0.2, groups=5, shared=0.9),
]


def coverage(study: Study, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Coverage of the four true values, then of the AUC when the labels are withheld."""
    truth, labels = study.truth(), study.labels()
    hits = []
    for _ in range(repeats):
        scores = study.draw(rng)
        result = roc(*scores["first"], false_alarm=study.false_alarm, **labels)
        intervals = (
            result.auc_interval,
            result.d_prime_interval,
            result.detection_rate_interval,
            compare(scores, **labels)[0].interval,
            (roc(*scores["first"]) if labels else result).auc_interval,
        )
        values = (*truth, truth[0])
        hits.append([low <= v <= high for (low, high), v in zip(intervals, values, strict=True)])
    return np.mean(hits, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=4000, help="repeats of each design")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Design | True AUC | P | AUC | d' | Detection rate | Difference | AUC, no groups |")
    print("|---" * 8 + "|")
    generators = np.random.default_rng(options.seed).spawn(len(STUDIES))
    for study, rng in zip(STUDIES, generators, strict=True):
        cells = [f"{100 * share:.1f}" for share in coverage(study, options.studies, rng)]
        if not study.groups:
            cells[-1] = ""
        design = f"{study.name} | {study.truth()[0]:.2f} | {study.false_alarm}"
        print(f"| {design} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
