"""Each command gives what its Python function gives."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from click.testing import CliRunner
from matplotlib.image import imread

import prewhiten
from oracles import speckle
from prewhiten.cli import main

FIELDS = ("auc", "auc_error", "auc_interval", "d_prime", "d_prime_interval", "threshold")


def run(command):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout) if "--json" in command else result.stdout


def rows(path):
    with Path(path).open(newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(autouse=True)
def classes(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    absent = speckle(rng, 16, (3, 8, 9))
    np.save("a.npy", absent)
    fits.writeto("p.fits", absent + 0.5)
    return absent, absent + 0.5


def test_info(backend):
    assert run("info --json")["backend"] == backend
    assert backend in run("info")


def test_fit_then_score(classes):
    np.save("sigma.npy", np.full((8, 9), 2.0))
    expected = prewhiten.fit(*classes, read_noise=2).score(classes[1])
    assert "Read a.npy: 16 cases of 3 x 8 x 9." in run("fit a.npy p.fits --read-noise 2 -o w.npy")
    summary = run("fit a.npy p.fits --read-noise sigma.npy -o w.npz --json")
    assert (summary["backend"], summary["tasks"]) == (prewhiten.info()["backend"], [1])
    assert run("score w.npz p.fits --json")["scores"] == expected.tolist()
    assert run("score w.npy p.fits --json")["scores"] == expected.tolist()

    np.save("=1+1.npy", classes[1][3])
    run(f"score w.npz p.fits =1+1.npy --threshold {expected[3]} -o scores.csv")
    table = rows("scores.csv")
    assert [float(row["score"]) for row in table] == [*expected, expected[3]]
    assert [row["detected"] == "1" for row in table] == [*(expected > expected[3]), False]
    assert table[-1]["file"] == "'=1+1.npy"


def test_evaluate_then_roc(classes):
    names = ["hotelling", "matched-filter"]
    command = "evaluate a.npy p.fits --read-noise 1 --trials 400 --seed 3 --observer "
    command += " --observer ".join(names)
    summary = run(f"{command} -o out --json")
    expected = prewhiten.evaluate(*classes, read_noise=1, trials=400, seed=3, observer=names)
    assert summary["results"] == expected.to_dict()["results"]
    assert summary == json.loads(Path("out/results.json").read_text())
    assert [(one["observer"], one["roi"]) for one in summary["results"]] == [
        (n, None) for n in names
    ]

    again = run("roc out/scores.csv --json")
    assert again["comparisons"] == summary["comparisons"]
    for found, original in zip(again["results"], summary["results"], strict=True):
        assert [found[field] for field in FIELDS] == [original[field] for field in FIELDS]

    curve = [row for row in rows("out/curves.csv") if row["observer"] == "hotelling"]
    x, y = (np.array([float(row[key]) for row in curve]) for key in list(curve[0])[1:])
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(expected.results[0].auc)
    assert np.all((x[2:] > x[:-2]) & (y[2:] > y[:-2]))
    written = prewhiten.write_report(expected, "again").parent
    assert {one.name for one in written.iterdir()} == {one.name for one in Path("out").iterdir()}
    assert rows(written / "results.csv") == rows("out/results.csv")
    template = prewhiten.load("out/hotelling.npz").template
    assert np.array_equal(template, expected.results[0].fitted.template)

    text = run(command)
    assert "Trained on 8 + 8 cases, and tested on 8 + 8 others." in text
    assert f"{expected.results[0].auc:.3f}" in text
    assert "read noise once" in text


def test_output_goes_through_a_link():
    Path("link.npy").symlink_to("kept")
    run("fit a.npy p.fits --read-noise 1 -o link.npy")
    assert Path("link.npy").is_symlink()
    assert np.load("kept").shape == (3, 8, 9)


def test_groups_from_a_file():
    Path("nights.csv").write_text("".join(f"night {index // 2}\n" for index in range(16)))
    summary = run("evaluate a.npy p.fits --measured --groups nights.csv --json")
    assert summary["results"][0]["group_count"] == 4
    assert summary["results"][0]["threshold"] is None


def test_roc_draws_any_column_name():
    Path("s.csv").write_text("truth,$\\bad{$,_b\n0,1,4\n0,3,3\n1,2,2\n1,4,1\n")
    summary = run("roc s.csv -o out --json")
    assert [(one["observer"], one["auc"]) for one in summary["results"]] == [
        ("$\\bad{$", 0.75),
        ("_b", 0),
    ]
    assert imread("out/roc.png").std() > 0


def test_simulate():
    run("simulate ao --sequences 2 --frames 3 --planet-offset=-3,4.5 --settled --seed 4 -o ao")
    expected = prewhiten.simulate.ao(
        sequences=2, frames=3, planet_offset=(-3, 4.5), settled=True, seed=4
    )
    assert np.array_equal(np.load("ao/absent.npy"), expected.absent)
    assert np.array_equal(np.load("ao/present.npy"), expected.present)


def test_demo():
    summary = run("demo --sequences 4 -o study --json")
    assert (len(summary["results"]), len(summary["comparisons"])) == (3, 3)
    assert imread("study/demo.png").std() > 0
    page = Path("study/report.html").read_text(encoding="utf-8")
    assert "Simulated the settling scenario" in page
    assert "Frame 24" in page
