"""What an evaluation did, in the words that the terminal and the page share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from prewhiten.display import setting_text
from prewhiten.report.columns import read_line
from prewhiten.report.names import short_names
from prewhiten.stats import Roc

if TYPE_CHECKING:  # bare scores need not wait for the observers
    from prewhiten.evaluation import Evaluation, Result
    from prewhiten.simulate.study import Demo

__all__ = ["choices", "method_lines", "observer_settings", "scores_line"]


def scores_line(name: str, result: Roc) -> str:
    """Say what a table of scores held."""
    return (
        f"Read {name}: {result.absent_count:,} absent and {result.present_count:,} present cases."
    )


def method_lines(evaluation: Evaluation, *, folders: bool) -> list[str]:
    """What was read, held out and drawn."""
    from prewhiten.simulate.study import Demo

    method, first = evaluation.method, evaluation.results[0]
    lines = [_scenario_line(evaluation)] if isinstance(evaluation, Demo) else []
    names = {} if folders else short_names(one["name"] for one in method["read"])
    lines += [
        read_line(one | {"name": names.get(one["name"], one["name"])}) for one in method["read"]
    ]
    lines.append(
        "Trained on {:,} + {:,} cases, and tested on {:,} + {:,} others.".format(
            *method["training_cases"], *method["test_cases"]
        )
    )
    if method["grouping"] == "independent":
        lines.append(
            "The classes differ in length, so their cases count as independent. If they share "
            "backgrounds, give --groups."
        )
    if not method["measured"]:
        lines.append(
            f"Drew {first.absent_count:,} + {first.present_count:,} noisy trials from them."
        )
        if any(result.fitted.sums_frames for result in evaluation.results):
            lines.append("Long exposures were summed on the chip, so they carry read noise once.")
    return lines


def _scenario_line(demo: Demo) -> str:
    read_noise = demo.results[0].fitted.provenance["read_noise"]
    return (
        f"Simulated the {demo.scenario} scenario: a planet {demo.settings.contrast:g} "
        f"magnitudes fainter than its star, with {read_noise:g} e- of read noise."
    )


def observer_settings(results: Sequence[Result]) -> dict[str, str]:
    """Each observer's conventions: on one line if they can be, and otherwise a line a fit."""
    lines = {}
    for observer in dict.fromkeys(result.observer for result in results):
        fits = [
            (one, one.fitted.provenance["settings"]) for one in results if one.observer == observer
        ]
        by_region = {one.roi: settings for one, settings in fits}
        names = fits[0][1].keys()
        if all(
            settings == by_region[one.roi] and settings.keys() == names for one, settings in fits
        ):
            lines[observer] = _merged(list(by_region.values()))
        else:
            lines |= {one.label: setting_text(settings) for one, settings in fits}
    return {name: text for name, text in lines.items() if text}


def _merged(regions: Sequence[dict[str, Any]]) -> str:
    """The settings that the regions share, then the others with a value for each region."""
    shared, varying = {}, {}
    for name, value in regions[0].items():
        values = [settings[name] for settings in regions]
        if all(other == value for other in values):
            shared[name] = value
        else:
            varying[name] = values
    parts = (setting_text(shared), f"by region, {setting_text(varying)}" * bool(varying))
    return "; ".join(filter(None, parts))


def choices(results: Sequence[Result]) -> dict[str, str]:
    """What was chosen and how, by label, for the observers that choose."""
    return {
        one.label: f"{choice['chosen']}, by {choice['folds']}-fold cross-validation"
        for one in results
        if (choice := one.fitted.provenance["choice"])
    }
