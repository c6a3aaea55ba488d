"""The page and the files beside it, the terminal's text, and what a notebook shows."""

import base64
import csv
import inspect
import io
import math
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import prewhiten
from prewhiten.cli import main
from prewhiten.display import Plot, Table, with_interval
from prewhiten.observers import Observer
from prewhiten.report import files
from prewhiten.report.figures import regions_png
from prewhiten.report.histograms import histogram
from prewhiten.report.names import file_stems, short_names
from prewhiten.report.page import Page, Section
from prewhiten.report.rasters import template_frames, template_sheet
from prewhiten.report.text import evaluation_text

REGIONS = ["0:8,0:10", "4:12,4:14"]
CHANNELS = "cho-lg:width=4,count=3"
ODD_NAMES = [
    "<b>x</b> & \"y\" 'z'",
    "$\\bad{$",
    "=1+1",
    "_低剂量",
    "{{ 7 * 7 }}",
    "long " * 80 + "x",
]


class Parsed(HTMLParser):
    """A page's text and elements. Every element that needs closing must be closed, in order."""

    def __init__(self, source):
        super().__init__()
        self.texts, self.elements, self._open = [], [], []
        self.feed(source.read_text(encoding="utf-8") if isinstance(source, Path) else source)
        assert not self._open
        self.text = "".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("img", "meta"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, tag, **wanted):
        return [a for t, a in self.elements if t == tag and wanted.items() <= a.items()]

    def charts(self, start):
        return [one for one in self.all("svg") if one.get("aria-label", "").startswith(start)]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def classes(count=60, shape=(12, 14), seed=1):
    absent, present = np.random.default_rng(seed).normal(size=(2, count, *shape))
    present[..., 4:7, 5:8] += 0.6
    return absent, present


def with_provenance(result, **more):
    fitted = result.fitted
    provenance = fitted.provenance | more
    other = Observer(fitted.name, fitted.template, region=fitted.region, provenance=provenance)
    return replace(result, fitted=other)


def page_of(evaluation, folder):
    return Parsed(prewhiten.write_report(evaluation, folder))


@pytest.fixture(scope="module")
def study():
    return prewhiten.evaluate(
        *classes(), measured=True, roi=REGIONS, observer=["hotelling", CHANNELS], false_alarm=0.1
    )


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    return prewhiten.write_report(study, tmp_path_factory.mktemp("report")).parent


def test_the_files(report, study):
    stems = [
        f"{observer}_{region}"
        for region in ("0-8_0-10", "4-12_4-14")
        for observer in ("hotelling", "cho-lg_width-4_count-3")
    ]
    assert {path.name for path in report.iterdir()} == {
        *("report.html", "results.json", "results.csv", "curves.csv", "scores.csv"),
        *("roc.png", "regions.png"),
        *(stem + suffix for stem in stems for suffix in (".npz", ".png")),
    }
    for stem, result in zip(stems, study.results, strict=True):
        loaded = prewhiten.load(report / f"{stem}.npz")
        assert np.array_equal(loaded.template, result.fitted.template)


def test_the_page_needs_nothing_else(report):
    page = Parsed(report / "report.html")
    assert not {"script", "link", "iframe", "a"} & {tag for tag, _ in page.elements}
    assert "url(" not in page.text
    for image in page.all("img"):
        kind, _, data = image["src"].partition(",")
        assert kind == "data:image/png;base64"
        assert pixels(base64.b64decode(data)).std() > 0


def test_the_page_and_the_text_hold_every_figure(report, study):
    page = Parsed(report / "report.html")
    for text in (page.text, evaluation_text(study)):
        for one in study.results:
            assert with_interval(one.auc, one.auc_interval, 3) in text
            assert with_interval(one.d_prime, one.d_prime_interval, 2) in text
            assert with_interval(one.detection_rate, one.detection_rate_interval, 3) in text
        for one in study.comparisons:
            assert with_interval(one.auc_difference, one.interval, 3) in text
        assert text.count("mean=keep") == 1
    assert (len(page.charts("ROC")), len(page.charts("Histograms"))) == (2, 4)
    assert np.__version__ in page.text


def test_the_ideally_trained_figure_stands_apart(report, study):
    ideal = study.results[1].ideally_trained
    figure = with_interval(ideal.d_prime, ideal.interval, 2)
    for text in (Parsed(report / "report.html").text, evaluation_text(study)):
        assert text.index("d', ideally trained") < text.index(figure)
        assert "not held out" in text
    assert "ideally" not in evaluation_text(replace(study, results=study.results[:1])).lower()


def test_the_table_of_results_is_exact(report, study):
    for row, result in zip(rows(report / "results.csv"), study.results, strict=True):
        assert (row["observer"], row["roi"], row["dataset"]) == (result.observer, result.roi, "")
        found = [float(row[f"d_prime{end}"]) for end in ("", "_low", "_high")]
        assert found == [result.d_prime, *result.d_prime_interval]
        ideal = result.ideally_trained
        assert row["ideally_trained_d_prime"] == (repr(float(ideal.d_prime)) if ideal else "")


def test_choices_settings_and_cautions_are_shown(study, tmp_path):
    choice = {"chosen": "six <wide> channels", "folds": 5, "merits": {"narrow": 9.87}}
    results = [
        with_provenance(one, choice=choice, settings={"kept": True, "row": k // 2})
        if one.observer == "hotelling"
        else with_provenance(one, settings={f"only{k}": 1.5})
        for k, one in enumerate(study.results)
    ]
    changed = replace(study, results=results, method=study.method | {"cautions": ["Too few."]})
    page, terminal = page_of(changed, tmp_path).text, evaluation_text(changed)
    for text in (page, terminal):
        assert text.count("six <wide> channels, by 5-fold cross-validation") == 2
        assert "9.87" not in text
        assert "kept=yes; by region, row=(0, 1)" in text
        assert "only1=1.5" in text
        assert "only3=1.5" in text
        assert "Caution: Too few." in text
    assert page.index("Caution") < page.index("AUC")


def test_limits_that_are_not_finite(study, tmp_path):
    first = replace(study.results[0], d_prime=math.inf, d_prime_interval=(math.nan, math.inf))
    assert "inf [-, inf]" in page_of(replace(study, results=[first]), tmp_path).text
    (row,) = rows(tmp_path / "results.csv")
    assert row["d_prime"] == row["d_prime_low"] == row["d_prime_high"] == ""


def test_two_reconstructions_are_named_without_their_folders(tmp_path):
    pairs = []
    for seed, name in enumerate(["<i>sharp", "$smooth^$"]):
        (folder := tmp_path / "private" / name).mkdir(parents=True)
        pairs.append([folder / "a.npy", folder / "p.npy"])
        for path, cases in zip(pairs[-1], classes(seed=seed), strict=True):
            np.save(path, cases)
    study = prewhiten.evaluate(*pairs[0], versus=pairs[1], measured=True, observer="npw")
    page = page_of(study, tmp_path / "out")
    assert "Read <i>sharp/a.npy: 60 cases" in page.text
    assert "npw on <i>sharp - npw on $smooth^$" in page.text
    assert "private" not in page.text
    assert {one.name for one in tmp_path.glob("out/*.npz")} == {"npw_i_sharp.npz", "npw_smooth.npz"}


def test_short_names(tmp_path):
    (tmp_path / "scans.h5").touch()
    assert list(short_names([f"{tmp_path}/scans.h5:/low/absent", "x/dicom/"]).values()) == [
        "scans.h5:/low/absent",
        "dicom",
    ]
    assert list(short_names(["a.npy", "x/a.npy", "."]).values()) == ["a.npy", "x/a.npy", "."]


def test_file_names_are_distinct_and_safe(study):
    names = ["A", "a", "../a", "低", "剂", "x" * 300]
    stems = file_stems([replace(study.results[0], roi=None, dataset=name) for name in names])
    assert len({stem.lower() for stem in stems}) == len(names)
    assert all(stem.isascii() and "/" not in stem and len(stem) < 200 for stem in stems)


def test_column_names_stay_text(tmp_path, rng):
    with (tmp_path / "<u>s.csv").open("w", encoding="utf-8", newline="") as stream:
        table = [[k % 2, *rng.normal(size=len(ODD_NAMES))] for k in range(6)]
        csv.writer(stream).writerows([["truth", *ODD_NAMES], *table])
    with matplotlib.rc_context({"text.usetex": True}):
        command = ["roc", str(tmp_path / "<u>s.csv"), "-o", str(tmp_path / "out")]
        result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    page = Parsed(tmp_path / "out/report.html")
    assert all(page.texts.count(name) == 3 for name in ODD_NAMES)  # table, key and histogram
    assert "Read <u>s.csv" in page.text
    assert "too few to say anything" in page.text
    assert "too few to say anything" in result.stdout
    written = [row["observer"] for row in rows(tmp_path / "out/results.csv")]
    assert written == [name.replace("=", "'=") for name in ODD_NAMES]


def test_the_shell_escapes_all_text_and_drops_empty_sections():
    text = "<i>\x1b\udcff"
    table = Table([text, text], {text: [(text, f"{text}[{text}")]})
    sections = [Section(text, text, [text, table]), Section("Empty", "", [Table(["a"], {})])]
    html = Page(text, [text], [text], sections).html()
    assert html.isascii()
    assert Parsed(html).text.count("<i>\\x1b\\udcff") == 13
    assert "Empty" not in html
    assert "\x1b" not in table.text()


def test_a_failed_report_leaves_the_old_one(study, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "results.csv").write_text("old")
    monkeypatch.setattr(files, "evaluation_page", fail)
    with pytest.raises(prewhiten.InputError, match="No space left"):
        prewhiten.write_report(study, tmp_path)
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("results.csv", "old")]
    with pytest.raises(prewhiten.InputError, match="give what evaluate"):
        prewhiten.write_report(study.results[0], tmp_path)


def test_a_report_does_not_replace_its_cases(tmp_path):
    absent, present = classes()
    np.savez(tmp_path / "npw.npz", absent)
    study = prewhiten.evaluate(tmp_path / "npw.npz", present, measured=True, observer="npw")
    with pytest.raises(prewhiten.InputError, match="also an input"):
        prewhiten.write_report(study, tmp_path)


def test_templates_go_frame_by_frame_on_one_scale():
    template = np.zeros((100, 3, 5))
    template[7, 1, 4], template[99, 2, 0] = 2, -1
    frames = template_frames("w", Observer("w", template), 10**6)
    assert [one.description for one in frames.pictures] == [f"Frame {k}" for k in range(100)]
    assert frames.limits == ("-2", "2")
    blank, positive, negative = (pixels(frames.pictures[k].png) for k in (0, 7, 99))
    assert np.argwhere((positive != blank).any(axis=2)).tolist() == [[1, 4]]
    assert (positive[1, 4].argmax(), negative[2, 0].argmax()) == (0, 2)  # red, and blue
    sheet = pixels(template_sheet(Observer("w", template)))[::8, ::8]
    assert np.array_equal(sheet[:3, 42:47], positive)
    assert np.array_equal(sheet[-3:, -5:], negative)


def test_a_large_template_keeps_its_points_and_says_what_it_left_out():
    template = np.zeros((6, 600, 301))
    template[-1, 599, 300] = -1
    frames = template_frames("w", Observer("w", template), 70_000)
    assert "3 of 6 frames" in frames.note
    last = pixels(frames.pictures[-1].png)
    assert np.argwhere((last != last[0, 0]).any(axis=2)).tolist() == [[199, 100]]


def test_a_long_exposure_is_shown_once_even_if_blank():
    observer = Observer("w", np.zeros((4, 3, 3)), long_exposure=True)
    assert len(template_frames("w", observer, 10**6).pictures) == 1


def test_regions_are_drawn_where_they_lie(study):
    corner = replace(study.results[0].fitted.region, rows=range(7, 11), columns=range(1, 4))
    image = np.zeros((12, 14))
    image[corner.slices] = np.nan
    drawn = pixels(regions_png(image, image, [corner]))
    outline = np.argwhere((drawn == (255, 176, 0)).all(axis=2))
    missing = np.argwhere((drawn == (207, 224, 240)).all(axis=2))
    assert np.abs(outline.max(axis=0)[0] - missing.max(axis=0)[0]) <= 3
    assert np.abs(outline.min(axis=0)[1] - missing.min(axis=0)[1]) <= 3


@pytest.mark.parametrize("image", [np.full((4, 4), np.nan), np.ones((1, 1)), np.ones((1, 900))])
def test_any_image_can_be_drawn(image):
    assert pixels(regions_png(image, image, [])).std() > 0


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (0, 0),
        (5, 5),
        (-1.7e308, 1.7e308),
        (0, 5e-324),
        (1e15, 1e15 + 1),
        (1, 1 + 2**-52),
        (0, 1e-9),
    ],
)
def test_any_scores_have_a_histogram(low, high):
    svg = histogram(np.array([low, low, high], float), np.array([low, high], float), low)
    assert len(Parsed(svg).all("polyline")) == 2
    assert "nan" not in svg
    assert "inf" not in svg


def test_a_curve_keeps_its_area_but_not_all_its_points(rng):
    result = prewhiten.roc(rng.normal(size=50_000), rng.normal(1, size=50_000))
    points = Plot(330, 330).points(result.false_positive_fraction, result.true_positive_fraction)
    x, y = np.array([point.split(",") for point in points.split()], float).T / 330
    assert x.size < 3000
    assert 1 - np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(result.auc, abs=1e-3)


def test_notebook_display(study):
    whole = Parsed(study._repr_html_())
    assert len(whole.charts("ROC")) == 2
    assert "ideally trained" in whole.text
    assert "Paired comparison" in whole.text

    result = replace(study.results[1], dataset="<b>")
    bare = prewhiten.roc(result.absent_scores, result.present_scores, groups=study.groups)
    for shown in (result, bare):
        assert with_interval(shown.auc, shown.auc_interval, 3) in Parsed(shown._repr_html_()).text
    assert "on <b>" in Parsed(result._repr_html_()).text
    assert "mean=keep" in Parsed(result.fitted._repr_html_()).text
    assert "<b>" in Parsed(Observer("<b>", np.ones((2, 2)))._repr_html_()).text


def test_text_loads_nothing_that_draws():
    code = "import sys, prewhiten.report.text; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout == "set()\n"


def test_an_insert_too_faint_for_the_mean_image_shows_in_the_difference(rng):
    absent, present = 100 * rng.normal(size=(40, 40)) + rng.normal(size=(2, 10, 40, 40))
    present[:, 15:25, 15:25] += 0.5
    found = prewhiten.evaluate(absent, present, measured=True, observer="npw")
    assert np.allclose(found.difference, present.mean(axis=0) - absent.mean(axis=0))
    drawn = np.asarray(
        Image.open(io.BytesIO(regions_png(found.image, found.difference, []))).convert("RGB"), int
    )
    red, _, blue = drawn[len(drawn) // 2, round(150 * (0.6 + 5.5 + 3.9 / 2))]
    assert red > blue + 40


def test_the_signature_of_write_report_can_be_inspected():
    assert [*inspect.signature(prewhiten.write_report).parameters] == ["result", "folder"]


def test_bare_scores_and_output_folders_need_no_c_library():
    program = (
        "import sys, prewhiten.io.atomic, prewhiten.report.account, prewhiten.report.text\n"
        "sys.exit('prewhiten.native' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
