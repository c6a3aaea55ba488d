"""Saying when a study is too small to support its figures."""

from prewhiten.stats.summary import Roc

__all__ = ["cautions"]

# With three cases a class, even perfect separation arises by chance once in ten studies.
_FEWEST_TELLING = 4
_FEWEST_FOR_RANKING = 20  # an AUC's interval is then still about ±0.15 wide


def cautions(result: Roc) -> list[str]:
    """Sentences to show beside the figures, if any are needed."""
    cases = min(result.absent_count, result.present_count, result.group_count)
    if cases < _FEWEST_TELLING:
        return [
            f"{cases} independent test cases a class are too few to say anything: chance alone "
            "could give any of these figures. Use more cases."
        ]
    if cases < _FEWEST_FOR_RANKING:
        return [
            f"{cases} independent test cases a class are too few to show any but a strong signal, "
            "or to rank observers. Read the intervals, not the estimates."
        ]
    return []
