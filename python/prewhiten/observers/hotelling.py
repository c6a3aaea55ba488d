"""The paper's Hotelling observers: w = K⁻¹s, for each one's view of the data and its K."""

from prewhiten.covariance import (
    estimate_measured,
    estimate_noiseless,
    solve_by_blocks,
)
from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["hotelling", "spatial_hotelling"]


def hotelling(team: Team, training: Training, method: Method) -> Fitted:
    read_variance, by_blocks = training.read_variance, method.name == "blocks"
    given = (
        training.absent,
        training.present,
        None if training.signal is None else training.signal.ravel(),
    )
    covariance, signal, projection = (
        estimate_measured(team, *given)[:3]
        if read_variance is None
        else estimate_noiseless(team, *given, read_variance, exact=by_blocks)
    )
    solution = (
        solve_by_blocks(covariance, signal, read_variance, method.checkpoint)
        if by_blocks
        else covariance.solution(signal, projection)
    )
    return Fitted(solution.values, solution.tasks, covariance, solution.record(method.name))


def spatial_hotelling(team: Team, training: Training, method: Method) -> Fitted:
    summed = training.long_exposure(team.room // 2, team.engine.threads)
    if training.absent.is_sequence:  # the covariance keeps any sums that were made
        made = (one.stored for one in (summed.absent, summed.present) if one)
        team.room -= sum(sums.values.nbytes for sums in made if sums.is_resident)
    return hotelling(team, summed, method)
