"""`prewhiten scan` and its files, on what `simulate adi` makes."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from click.testing import CliRunner

import prewhiten
from prewhiten.cli import main
from prewhiten.report.scan_files import SCAN_FILES
from prewhiten.scanning import ContrastCurve
from prewhiten.simulate.rotating_sky import PLANETS

SCAN = "scan cube.fits --psf psf.fits --angles angles.fits"


def run(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adi")
    assert run(["simulate", "adi", "-o", str(folder)]).exit_code == 0
    return folder


@pytest.fixture(autouse=True)
def _beside_the_data(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in data.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())


@pytest.fixture(scope="module")
def found(data):
    cube, psf, angles = (data / f"{name}.fits" for name in ("cube", "psf", "angles"))
    return prewhiten.scan(cube, psf, angles=angles, star_flux=1, pixel_scale=12.15)


def test_the_simulation_is_seeded_and_its_planets_are_found(found):
    np.testing.assert_array_equal(prewhiten.simulate.adi().cube, fits.getdata("cube.fits"))
    assert found.center == pytest.approx((48, 48), abs=0.2)
    for one, (row, column, flux) in zip(found.candidates[:3], PLANETS, strict=True):
        assert (one.row, one.column) == pytest.approx((row, column), abs=1)
        assert one.flux == pytest.approx(flux, abs=3 * one.flux_error)


def test_the_command_writes_what_python_writes(found, tmp_path):
    printed = json.loads(run(f"{SCAN} --star-flux 1 --pixel-scale 12.15 -o out --json").stdout)
    out, python = tmp_path / "out", prewhiten.write_report(found, tmp_path / "python").parent
    assert printed == json.loads((out / "results.json").read_text())
    assert printed["candidates"] == found.to_dict()["candidates"]
    assert {file.name for file in out.iterdir()} == set(SCAN_FILES)
    for name in ("candidates.csv", "contrast.csv", "snr.png", "report.html"):
        assert (out / name).read_bytes() == (python / name).read_bytes()
    for name in ("snr", "flux", "error"):
        np.testing.assert_array_equal(fits.getdata(out / f"{name}.fits"), getattr(found, name))

    best = rows(out / "candidates.csv")[0]
    assert (best.pop("separation_unit"), best.pop("flux_unit")) == ("arcsec", "star")
    best = {name: float(text) for name, text in best.items()}
    assert best["separation"] == pytest.approx(0.01215 * best["separation_pixels"])
    east, north = WCS(fits.getheader(out / "snr.fits")).wcs_pix2world(
        best["column"], best["row"], 0
    )
    assert np.hypot(east, north) == pytest.approx(best["separation"])
    assert np.degrees(np.arctan2(east, north)) == pytest.approx(best["angle"])


def test_without_scales_everything_is_in_pixels_and_psf_units(tmp_path):
    text = run(f"{SCAN} --center 48,48 -o out").stdout
    for words in ("60 x 96 x 96", "column 48.00 (given)", "FWHM", "(pixels)", "(PSF units)"):
        assert words in text
    header = fits.getheader("out/flux.fits")
    assert (header["STARROW"], header["FLUXUNIT"], "CDELT1" in header) == (48, "PSF", False)
    point = rows(tmp_path / "out/contrast.csv")[0]
    assert point["separation"] == point["separation_pixels"]


def test_with_training_cases_and_no_angles(rng, tmp_path):
    psf = np.outer(*[np.exp(-((np.arange(9) - 4) ** 2) / 4)] * 2)
    np.save("train.npy", rng.uniform(99, 101, (30, 2, 32, 32)))
    np.save("spot.npy", psf)
    np.save("one.npy", rng.poisson(prewhiten.inject(np.full((2, 32, 32), 100), psf, (9, 20, 60))))
    command = "scan one.npy --psf spot.npy --train train.npy --read-noise 0 --center 16,16 -o out"
    assert "Read train.npy: 30 cases" in run(command).stdout
    best = rows(tmp_path / "out/candidates.csv")[0]
    assert (float(best["row"]), float(best["column"])) == pytest.approx((9, 20), abs=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--psf flux.fits -o .", "also an input"),
        ("-o cube.fits/out", "cannot be written"),
        ("--center 48 -o out", "ROW,COLUMN"),
    ],
)
def test_refusals_come_before_the_work(options, message, tmp_path, monkeypatch):
    (tmp_path / "flux.fits").write_bytes((tmp_path / "psf.fits").read_bytes())
    before = sorted(tmp_path.iterdir())
    monkeypatch.delattr("prewhiten.scanning.scan")
    result = run(f"{SCAN} {options}")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert sorted(tmp_path.iterdir()) == before


def test_names_stay_text(found, tmp_path):
    name = "/private/<b>\N{GREEK SMALL LETTER BETA}'\n" + "x" * 90 + ".fits"
    read = [found.method["read"][0] | {"name": name}]
    odd = replace(found, method=found.method | {"read": read}, cautions=["<b>"])
    for page in (prewhiten.write_report(odd, tmp_path).read_text("utf-8"), odd._repr_html_()):
        assert ("&lt;b&gt;" in page, "<b>" in page, "/private" in page) == (True, False, False)
    assert fits.getheader("snr.fits")["CUBE"].startswith("<b>\\u03b2'\\n")


def test_a_scan_with_no_candidates_and_no_curve_is_still_written(found, tmp_path):
    empty = replace(found, candidates=[], contrast=ContrastCurve(*np.empty((4, 0))))
    assert "No candidate" in prewhiten.write_report(empty, tmp_path).read_text("utf-8")
    assert rows(tmp_path / "candidates.csv") == []
