"""Ensembles as parts of tasks, within a team's memory."""

from collections.abc import Sequence
from functools import partial

from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.lazy import FileArray
from prewhiten.io.slab import Slab
from prewhiten.native import Engine
from prewhiten.parallel.memory import available_memory, size_text
from prewhiten.parallel.team import Part, Team

__all__ = [
    "case_bytes",
    "case_runs",
    "is_in_place",
    "pixel_run_bytes",
    "pixel_runs",
    "settle",
    "slab_part",
]

PIXEL_UNIT = 256  # the kernels' block
_CACHED_SLAB_BYTES = 12 << 20


def pixel_run_bytes(ensembles: Sequence[Ensemble]) -> int:
    """The smallest part that pixel_runs makes."""
    return sum(one.chosen.size * one.value_bytes * min(PIXEL_UNIT, one.pixels) for one in ensembles)


def case_bytes(ensembles: Sequence[Ensemble]) -> int:
    """The smallest part that case_runs makes."""
    return max(one.value_bytes * one.pixels for one in ensembles)


def settle(
    team: Team, ensembles: Sequence[Ensemble], own_bytes: int, part_bytes: int
) -> list[Ensemble]:
    """Set aside `own_bytes` of the team's memory, and bring the ensembles in if they fit too.

    Otherwise they stay on disk, and each pass reads them again in parts of `part_bytes` or more.
    """
    on_disk = sum(
        one.stored.values.nbytes
        // (team.sharers if isinstance(one.stored.values, FileArray) else 1)
        for one in ensembles
        if not one.stored.is_resident
    )
    is_moved = on_disk or team.ranks > 1
    least = own_bytes + (team.copies * part_bytes if is_moved else 0)
    if team.memory < least:
        raise InputError(
            f"{ensembles[0].name} holds {ensembles[0]}, which needs at least {size_text(least)} of "
            f"memory, and there is {size_text(team.memory)}. Allow more (--memory), or use fewer "
            "cases or a smaller region."
        )
    team.room = team.memory - own_bytes
    # Half of the rest stays free for sums of frames.
    if on_disk > (team.memory - least) / 2:
        return list(ensembles)
    team.room -= on_disk
    # Ranks that share a folder each read their own slabs, so the master need not read it all.
    return [one if team.shares_files and one.stored.files else one.resident() for one in ensembles]


def is_in_place(team: Team, ensembles: Sequence[Ensemble]) -> bool:
    """Whether the kernels can read every case where it lies, so that a pass is a single call."""
    return team.ranks == 1 and all(one.stored.is_resident for one in ensembles)


def _bytes_moved(team: Team, ensemble: Ensemble) -> int:
    """For each value in a part. The kernels read a resident ensemble where it lies."""
    return ensemble.value_bytes * (team.ranks > 1 or not ensemble.stored.is_resident)


def pixel_runs(team: Team, ensembles: Sequence[Ensemble]) -> list[slice]:
    """Cut the pixels so that a run of them, from every case, fits in the team's room."""
    size = sum(one.chosen.size * _bytes_moved(team, one) for one in ensembles)
    most = None
    if team.ranks == 1 and all(map(_is_cached_file, ensembles)):
        # Short reads cost little then, and a slab that stays in the CPU's cache is twice as quick
        # to fill. Each also costs a sweep of the L x L sums, which a few L pixels repay.
        most = max(_CACHED_SLAB_BYTES // size, 3 * ensembles[0].chosen.size)
    return team.cut(ensembles[0].pixels, size, unit=PIXEL_UNIT, most=most)


def _is_cached_file(ensemble: Ensemble) -> bool:
    """Whether it is read from one file, which the system has room to keep in memory."""
    values = ensemble.stored.values
    return isinstance(values, FileArray) and 2 * values.nbytes < available_memory()


def case_runs(team: Team, ensemble: Ensemble) -> list[slice]:
    return team.cut(ensemble.chosen.size, ensemble.pixels * _bytes_moved(team, ensemble))


def _slabs(ensembles: Sequence[Ensemble], pixels: slice, engine: Engine) -> list[Slab]:
    return [ensemble.slab(pixels, engine) for ensemble in ensembles]


def slab_part(
    ensembles: Sequence[Ensemble], pixels: slice = slice(None), *, kept: bool = False
) -> Part:
    """A part that loads as a list: those pixels of each ensemble."""
    width = len(range(ensembles[0].pixels)[pixels])
    size = width * sum(one.chosen.size * one.value_bytes for one in ensembles)
    is_mapped = all(one.stored.mapping for one in ensembles)
    from_files = all(one.stored.mapping or not one.stored.is_resident for one in ensembles)
    return Part(partial(_slabs, ensembles, pixels), size, kept, from_files, is_mapped)
