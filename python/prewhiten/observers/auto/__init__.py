"""`auto`: the observer that cross-validation inside the training set chooses.

Its many modules are imported when it runs, so that other observers start sooner.
"""

from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["auto", "auto_bytes"]


def auto(team: Team, training: Training, _: Method) -> Fitted:
    if training.read_noise is None:
        from prewhiten.observers.auto.measured import fit_measured

        return fit_measured(team, training)
    from prewhiten.observers.auto.noiseless import fit_noiseless

    return fit_noiseless(team, training)


def auto_bytes(team: Team, training: Training, method: Method) -> int:
    if training.read_noise is None:
        from prewhiten.observers.auto.measured import measured_bytes

        return measured_bytes(team, training, method)
    from prewhiten.observers.auto.noiseless import noiseless_bytes

    return noiseless_bytes(training)
