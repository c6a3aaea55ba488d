"""Results as plain-text tables."""

from collections.abc import Mapping, Sequence

from prewhiten.evaluation import Evaluation, RegionComparison
from prewhiten.report.columns import columns, read_line
from prewhiten.stats import Comparison, Roc

__all__ = ["evaluation_text", "figures_text"]


def _with_interval(value: float | None, interval: tuple[float, float] | None, digits: int) -> str:
    if value is None or interval is None:
        return "-"
    return f"{value:.{digits}f} [{interval[0]:.{digits}f}, {interval[1]:.{digits}f}]"


def figures_text(results: Mapping[str, Roc], comparisons: Sequence[Comparison]) -> str:
    """Each observer's figures, and the paired comparisons."""
    first = next(iter(results.values()))
    rows = [
        (
            name,
            _with_interval(result.auc, result.auc_interval, 3),
            f"{result.auc_error:.4f}",
            _with_interval(result.d_prime, result.d_prime_interval, 2),
            "-" if result.threshold is None else f"{result.threshold:.8g}",
            _with_interval(result.detection_rate, result.detection_rate_interval, 3),
        )
        for name, result in results.items()
    ]
    parts = [columns(("Observer", "AUC", "Error", "d'", "Threshold", "Detection rate"), rows)]
    if comparisons:
        pairs = [
            (
                f"{one.first} - {one.second}"
                + (f" in {one.roi}" if isinstance(one, RegionComparison) and one.roi else ""),
                _with_interval(one.auc_difference, one.interval, 3),
                f"{one.p_value:.2g}",
            )
            for one in comparisons
        ]
        parts.append(columns(("Paired comparison", "AUC difference", "p"), pairs))
    rate = f"a false-alarm rate of {first.false_alarm:g}"
    threshold = (
        f"{first.absent_count:,} absent scores are too few to set a threshold for {rate}."
        if first.threshold is None
        else f"The threshold is for {rate}."
    )
    parts.append(
        f"Intervals are 95%, from {first.group_count:,} independent groups. The error is DeLong's."
        f"\n{threshold}"
    )
    return "\n\n".join(parts)


def evaluation_text(evaluation: Evaluation) -> str:
    """What was read and held out, then the figures."""
    method, first = evaluation.method, evaluation.results[0]
    lines = [read_line(summary) for summary in method["read"]]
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
    results = {result.label: result for result in evaluation.results}
    text = "\n".join(lines) + "\n\n" + figures_text(results, evaluation.comparisons)
    summed = any(result.fitted.sums_frames for result in evaluation.results)
    if summed and not method["measured"]:
        text += "\nLong exposures were summed on the chip, so they carry read noise once."
    return text
