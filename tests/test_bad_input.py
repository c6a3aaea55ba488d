"""Bad input exits with 2 and one message, and changes nothing on disk."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from click.testing import CliRunner

import prewhiten
from oracles import speckle
from prewhiten.cli import main


def _with(cases, index, value):
    changed = cases.copy()
    changed[index] = value
    return changed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    good = speckle(np.random.default_rng(1), 8, (3, 10, 12))
    arrays = {
        "a": good,
        "p": good + 1,
        "nan": _with(good, (6, 2, 4, 7), np.nan),
        "inf": _with(good, (1, 0, 9, 0), -np.inf),
        "negative": _with(good, np.s_[:, 1, 2, 3], -50),
        "dip": _with(good, (7, 0, 1, 1), -0.5),
        "dark": _with(good, np.s_[:, 0, 0, 0], 0),
        "huge": good * 1e305,
        "narrow": good[..., :5],
        "one": good[:1],
        "three": good[:3],
        "three_p": good[:3] + 1,
        "image": good[0, 0],
        "none": good[:0],
        "alike": np.ones_like(good),
        "complex": good + 0j,
        "text": np.full((2, 2, 2), "x"),
        "objects": np.array([good, None], object),
        "crowd": np.zeros((20_001, 1, 1), np.uint8),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    np.savez(folder / "a.npz", good)
    np.savez(folder / "objects.npz", arrays["objects"])
    fits.writeto(folder / "a.fits", good)
    fits.writeto(folder / "blank.fits", good.astype(np.int16), fits.Header({"BLANK": 3}))
    fits.PrimaryHDU().writeto(folder / "header.fits")
    for suffix in ("npy", "npz", "fits"):
        whole = (folder / f"a.{suffix}").read_bytes()
        (folder / f"cut.{suffix}").write_bytes(whole[: len(whole) // 2])
        (folder / f"stub.{suffix}").write_bytes(whole[:40])
        (folder / f"empty.{suffix}").touch()
    packed = bytearray(gzip.compress((folder / "a.fits").read_bytes(), compresslevel=0))
    packed[4000] ^= 1
    (folder / "flipped.fits.gz").write_bytes(packed)
    (folder / "pickle.npy").write_bytes(pickle.dumps(good))
    (folder / "labels.txt").write_text("a\nb\nc\n")
    for name in ("vacant", "mixed", "cases"):
        (folder / name).mkdir()
    for index, case in enumerate(arrays["nan"]):
        np.save(folder / "mixed" / f"{index}.npy", case[: index + 1])
        np.save(folder / "cases" / f"{index}.npy", case)
    prewhiten.fit(good, good + 1, read_noise=1).save(folder / "out.npz")
    return folder


FIT = "--read-noise 1 -o out.npz"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            f"fit nan.npy p.npy {FIT}",
            "nan.npy has the value nan in case 6, frame 2, row 4, column 7",
        ),
        (f"fit a.npy inf.npy {FIT}", "inf.npy has the value -inf in case 1, frame 0, row 9"),
        (f"fit nan.npy p.npy --roi 3:6,5:9 {FIT}", "frame 2, row 4, column 7"),
        (f"fit a.npy nan.npy --observer matched-filter {FIT}", "case 6, frame 2"),
        ("fit a.npy nan.npy --measured -o out.npz", "case 6, frame 2"),
        (f"fit cases p.npy {FIT}", "case 6 (cases/6.npy), frame 2"),
        (f"fit negative.npy p.npy {FIT}", "mean -50 at frame 1, row 2, column 3"),
        ("fit dark.npy p.npy --read-noise 0 -o out.npz", "Give a read noise above zero"),
        (f"fit huge.npy p.npy {FIT}", "double precision cannot invert"),
        ("fit huge.npy p.npy --measured -o out.npz", "overflow"),
        (f"fit a.npy narrow.npy {FIT}", "narrow.npy is 8 x 3 x 10 x 5, but a.npy holds 8 cases"),
        (f"fit a.npy --signal narrow.npy {FIT}", "narrow.npy is 8 x 3 x 10 x 5"),
        (f"fit one.npy p.npy {FIT}", "one.npy is 1 x 3 x 10 x 12, which is one case"),
        (f"fit a.npy one.npy {FIT}", "one case"),
        (f"fit image.npy p.npy {FIT}", "one case"),
        (f"fit none.npy p.npy {FIT}", "none.npy is empty"),
        (f"fit crowd.npy crowd.npy {FIT}", "the limit is 20,000"),
        (f"fit complex.npy p.npy {FIT}", "complex.npy holds complex"),
        (f"fit text.npy p.npy {FIT}", "real numbers"),
        (f"fit objects.npy p.npy {FIT}", "objects.npy holds pickled"),
        (f"fit objects.npz p.npy {FIT}", "objects.npz holds pickled"),
        (f"fit pickle.npy p.npy {FIT}", "not a .npy file"),
        *(
            (f"fit {name}.{suffix} p.npy {FIT}", f"{name}.{suffix} is {cause}")
            for name, cause in [("cut", "cut short"), ("stub", "cut short"), ("empty", "empty")]
            for suffix in ("npy", "npz", "fits")
        ),
        (f"fit blank.fits p.npy {FIT}", "blank.fits has the value nan"),
        (f"fit flipped.fits.gz p.npy {FIT}", "CRC check failed"),
        (f"fit header.fits p.npy {FIT}", "no image data"),
        (f"fit missing.npy p.npy {FIT}", "missing.npy does not exist"),
        (f"fit labels.txt p.npy {FIT}", "not of a kind"),
        (f"fit vacant p.npy {FIT}", "vacant holds no"),
        (f"fit mixed p.npy {FIT}", "mixed/1.npy is 2 x 10 x 12, but mixed/0.npy is 1 x 10 x 12"),
        (f"fit a.npy a.fits {FIT}", "nothing to detect"),
        (f"fit a.npy {FIT}", "or the signal itself"),
        (f"fit a.npy p.npy --signal image.npy {FIT}", "only one of them"),
        (f"fit a.npy p.npy --measured {FIT}", "exactly one of"),
        ("fit a.npy p.npy -o out.npz", "exactly one of"),
        ("fit alike.npy --signal image.npy --measured -o out.npz", "no noise to measure"),
        ("fit a.npy p.npy --read-noise -1 -o out.npz", "negative"),
        ("fit a.npy p.npy --read-noise nan -o out.npz", "finite"),
        (f"fit a.npy p.npy --observer best {FIT}", "no observer 'best'; choose from"),
        (f"fit a.npy p.npy --roi 0:11,0:5 {FIT}", "outside the 10 x 12 image"),
        (f"fit a.npy p.npy --roi 1,2 {FIT}", "R0:R1,C0:C1"),
        (f"fit a.npy p.npy --frames 2 {FIT}", "regrouped"),
        (f"fit a.npy p.npy --threads 0 {FIT}", "threads is 0"),
        ("fit a.npy p.npy --read-noise 1 -o out.txt", ".npz for an observer file"),
        ("fit a.npy p.npy --read-noise 1 -o ./p.npy", "also an input"),
        ("fit cases p.npy --read-noise 1 -o cases/w.npy", "among the cases"),
        ("fit a.npy p.npy --read-noise 1 -o a.npy/out.npz", "cannot be written"),
        ("score out.npz a.npy nan.npy -o new/scores.csv", "nan.npy has the value nan"),
        ("score out.npz narrow.npy", "takes cases of 3 x 10 x 12"),
        ("score out.npz a.npy -o p.npy", "end it in .csv"),
        ("score a.npy out.npz", "not a template"),
        ("score cut.npz a.npy", "not an observer file"),
        ("evaluate nan.npy p.npy --read-noise 1 -o new/dir", "case 6, frame 2, row 4, column 7"),
        ("evaluate nan.npy p.npy --measured", "case 6, frame 2, row 4, column 7"),
        ("evaluate dip.npy p.npy --read-noise 1", "-0.5 in case 7, frame 0, row 1, column 1"),
        ("evaluate three.npy three_p.npy --measured", "Each side needs 2"),
        ("evaluate a.npy p.npy --measured --groups labels.txt", "labels.txt has 3 labels"),
        ("evaluate a.npy p.npy --measured --test narrow.npy narrow.npy", "same shape"),
        ("evaluate a.npy p.npy --measured --false-alarm 5", "false-alarm rate is 5"),
        ("evaluate a.npy p.npy --read-noise 1 --seed -1", "seed is -1"),
        ("roc labels.txt", "no column named 'truth'"),
        ("simulate ao --scenario windy -o new", "choose from paper"),
    ],
)
def test_refused(folder, monkeypatch, command, message):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    monkeypatch.chdir(folder)
    before = snapshot()
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert snapshot() == before


def test_an_unavailable_backend_is_an_error(monkeypatch):
    monkeypatch.setenv("PREWHITEN_BACKEND", "abacus")
    with pytest.raises(ValueError, match=r"abacus.*portable"):
        prewhiten.info()


@pytest.mark.parametrize(
    ("absent", "message"),
    [
        (
            np.ma.masked_equal(np.arange(8).reshape(2, 2, 2), 5),
            "case 1, row 0, column 1",
        ),
        ([np.ma.masked_equal([[1, 2], [3, 4]], 2)] * 2, "masked value"),
        ([np.ones((2, 2)), np.ones((2, 3))], "different shapes"),
        (None, "real numbers"),
    ],
)
def test_arrays_that_only_python_can_give(absent, message):
    with pytest.raises(prewhiten.InputError, match=message):
        prewhiten.fit(absent, signal=np.ones((2, 2)), measured=True)
