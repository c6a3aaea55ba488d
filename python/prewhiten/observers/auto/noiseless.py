"""The `auto` observer for noiseless ensembles."""

from prewhiten.observers.fitted import Choice, Fitted, Method
from prewhiten.observers.hotelling import hotelling
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["fit_noiseless", "noiseless_bytes"]


def noiseless_bytes(training: Training) -> int:
    """The least memory that fit_noiseless holds."""
    return 8 * (8 * training.absent.pixels + 3 * len(training.absent) ** 2)


def fit_noiseless(team: Team, training: Training) -> Fitted:
    """Fit the template that cross-validation inside the training set favours."""
    return hotelling(team, training, Method())._replace(choice=Choice("hotelling", 0, {}))
