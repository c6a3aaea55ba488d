"""`auto`: the observer that cross-validation inside the training set chooses."""

from prewhiten.observers.auto.measured import fit_measured, measured_bytes
from prewhiten.observers.auto.noiseless import fit_noiseless, noiseless_bytes
from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["auto", "auto_bytes"]


def auto(team: Team, training: Training, _: Method) -> Fitted:
    return (fit_measured if training.read_noise is None else fit_noiseless)(team, training)


def auto_bytes(team: Team, training: Training, method: Method) -> int:
    if training.read_noise is None:
        return measured_bytes(team, training, method)
    return noiseless_bytes(training)
