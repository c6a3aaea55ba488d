"""The page of an evaluation, and that of a table of scores."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

from prewhiten.arrays import Floats, shape_text
from prewhiten.display import Table, curves_html, setting_text
from prewhiten.evaluation import Evaluation, Result
from prewhiten.report.account import choices, method_lines, observer_settings, scores_line
from prewhiten.report.histograms import histogram
from prewhiten.report.page import Block, Chart, Gallery, Page, Picture, Section, versions
from prewhiten.report.rasters import template_frames
from prewhiten.stats.findings import IDEAL_NOTE, Findings, Panel

__all__ = ["evaluation_page", "scores_page"]

Scores = Mapping[str, tuple[Floats, Floats]]

_TITLE = "Detectability report"
_TEMPLATE_PIXELS = 4_000_000  # about a byte each, so that the page still fits in an e-mail
_GROUPINGS = {
    "paired": "Absent and present cases with the same index",
    "given": "As given",
    "independent": "Each case alone",
}


def evaluation_page(evaluation: Evaluation, regions_png: bytes) -> Page:
    findings, results = evaluation.findings(), evaluation.results
    by_region = [
        [one for one in results if one.roi == roi] for roi in dict.fromkeys(r.roi for r in results)
    ]
    regions = list(zip(findings.panels, by_region, strict=True))
    share = _TEMPLATE_PIXELS // len(results)
    sections = [
        *_figures(findings, "Held-out figures"),
        _image(results[0], regions_png),
        _curves(findings),
        _comparisons(findings),
        _localisation(evaluation, regions),
        _histograms(
            [
                (panel, {one.name: (one.absent_scores, one.present_scores) for one in within})
                for panel, within in regions
            ]
        ),
        Section(
            "Templates",
            "A score is the sum of a case's pixels times these weights. Red is positive, and blue "
            "negative. Each template has its own scale, which its frames share.",
            [
                Gallery(panel.title, [template_frames(r.name, r.fitted, share) for r in within])
                for panel, within in regions
            ],
        ),
        _choices(results),
        Section(
            "Settings",
            "",
            [Table.of_facts(_settings(evaluation) | observer_settings(results))],
        ),
        _versions({"Back end": evaluation.method["backend"]}),
    ]
    return Page(_TITLE, method_lines(evaluation, folders=False), findings.cautions, sections)


def scores_page(findings: Findings, scores: Scores, source: str) -> Page:
    sections = [
        *_figures(findings, "Figures"),
        _curves(findings),
        _comparisons(findings),
        _histograms([(findings.panels[0], scores)]),
        _versions({}),
    ]
    summary = [scores_line(Path(source).name, findings.first)]
    return Page(_TITLE, summary, findings.cautions, sections)


def _figures(findings: Findings, title: str) -> list[Section]:
    """The operating points have a table of their own, so that each fits a narrow window."""
    meaning = "AUC is the area under the ROC curve; d' is the scores' signal-to-noise ratio."
    table, (intervals, threshold, *others) = findings.figures(), findings.notes()
    points: list[Block] = [threshold]
    if findings.first.threshold is not None:
        points += [table.only(0, 4, 5)]
    return [
        Section(title, " ".join([meaning, intervals, *others]), [table.only(0, 1, 2, 3), *points]),
        Section(
            "Ideally trained",
            f"{IDEAL_NOTE} It describes the channels, not the fitted template.",
            [findings.ideally_trained()],
        ),
    ]


def _image(first: Result, png: bytes) -> Section:
    note = "The mean of signal-present training images"
    note += f", from {first.dataset}." if first.dataset else "."
    note += " Beside it is the difference of the class means, test images included, smoothed."
    if first.roi:
        note += " Regions are rows, then columns, from 0."
    picture = Picture(png, "The mean image, the difference of the classes, and the regions", 900)
    return Section("Regions" if first.roi else "Image", note, [picture])


def _comparisons(findings: Findings) -> Section:
    return Section(
        "Paired comparisons",
        "The first AUC minus the second, by DeLong's test on the same cases. p is two-sided, "
        "and is not adjusted for the number of comparisons.",
        [findings.comparisons()],
    )


def _curves(findings: Findings) -> Section:
    charts = [Chart(one.title, Markup(curves_html(one.curves()))) for one in findings.panels]
    return Section("ROC curves", "The grey diagonal is guessing.", [Gallery("", charts)])


def _localisation(
    evaluation: Evaluation, regions: Sequence[tuple[Panel, Sequence[Result]]]
) -> Section:
    table, note = evaluation.localisation()
    charts = [
        Chart(panel.title, Markup(curves_html(curves, localised=True)))
        for panel, within in regions
        if (curves := [one.lroc.curve(one.name) for one in within if one.lroc])
    ]
    return Section("Localisation", note, [table, Gallery("", charts)] if table else [])


def _histograms(regions: Sequence[tuple[Panel, Scores]]) -> Section:
    galleries: list[Block] = []
    note = "The share of each class's scores: signal absent in grey, and present in blue outline."
    for panel, scores in regions:
        charts = [
            Chart(name, histogram(*scores[name], result.threshold))
            for name, result in panel.results.items()
        ]
        galleries.append(Gallery(panel.title, charts))
    if any(one.threshold is not None for one in regions[0][0].results.values()):
        note += " The dashed line is the threshold."
    return Section("Scores", note, galleries)


def _choices(results: Sequence[Result]) -> Section:
    return Section(
        "Choices",
        "Made inside the training set. results.json lists each candidate's merit; the choosing "
        "flatters those, so they are not results.",
        [Table.of_facts(choices(results))],
    )


def _settings(evaluation: Evaluation) -> dict[str, str]:
    method, first = evaluation.method, evaluation.results[0]
    made = first.fitted.provenance
    facts = {
        "Cases": "Measured" if method["measured"] else "Noiseless expected counts",
        "Signal": made["signal"].capitalize(),
        "Groups": _GROUPINGS[method["grouping"]],
        "False-alarm rate": f"{first.false_alarm:g}",
    }
    if not method["measured"]:
        noise = made["read_noise"]
        facts["Read noise"] = (
            f"A map of {shape_text(noise['shape'])}"
            if isinstance(noise, dict)
            else f"{setting_text(noise)} e-"
        )
    if method["seed"] is not None:
        facts["Seed"] = str(method["seed"])
    return facts


def _versions(more: Mapping[str, str]) -> Section:
    return Section("Versions", "", [Table.of_facts({**versions(), **more})])
