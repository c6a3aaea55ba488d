"""Reading ensembles from files and folders, and the observer file."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import prewhiten
from oracles import relative_error


@pytest.fixture
def cases(rng):
    return rng.integers(0, 60_000, (12, 2, 6, 7)).astype(np.uint16)


def template(source, **settings):
    return prewhiten.fit(source, signal=np.ones((6, 7)), read_noise=1, **settings).template


def _in_extension(path, cases):
    table = fits.BinTableHDU.from_columns([fits.Column("angle", "E", array=[1.0])])
    fits.HDUList([fits.PrimaryHDU(), table, fits.ImageHDU(cases)]).writeto(path)


def _packed_in_secret(path, cases):
    fits.writeto(path, cases)
    path.write_bytes(gzip.compress(path.read_bytes(), compresslevel=0))


def _scaled(path, cases, scale=0.5):
    image = fits.PrimaryHDU(((cases - 100.0) / scale).astype(np.int32))
    image.header.update(BSCALE=scale, BZERO=100)
    image.writeto(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", np.save),
        ("a.npy", lambda path, cases: np.save(path, np.asfortranarray(cases).astype(">f4"))),
        ("a.npz", np.savez),
        ("a.npz", np.savez_compressed),
        ("a.fits", fits.writeto),  # unsigned, so stored with BZERO
        ("A.FIT", lambda path, cases: fits.writeto(path, cases.astype(np.float32))),
        ("a.fits", lambda path, cases: fits.writeto(path, cases.astype(np.uint64))),
        ("a.fits.gz", fits.writeto),
        ("a.fits", _packed_in_secret),
        ("a.fits.bz2", fits.writeto),
        ("a.fits.fz", lambda path, cases: fits.CompImageHDU(cases).writeto(path)),
        ("a.fits", _in_extension),
        ("a.fits", _scaled),
        ("night: 1 [a].npy", np.save),
    ],
)
def test_every_format_gives_the_same_template(tmp_path, cases, name, write):
    write(tmp_path / name, cases)
    assert np.array_equal(template(tmp_path / name), template(cases))
    assert np.array_equal(template(tmp_path), template(cases))


def test_folders_are_read_in_natural_order(tmp_path, cases):
    for index, case in enumerate(cases):
        fits.writeto(tmp_path / f"case{index}.fits", case)
    (tmp_path / "notes.txt").write_text("clear night")
    (tmp_path / "._case1.fits").write_bytes(b"left by macOS")
    observer = prewhiten.fit(cases, cases + 1.0, read_noise=1)
    assert np.array_equal(observer.score(tmp_path), observer.score(cases))


def test_files_of_a_folder_may_differ_in_type_and_scaling(tmp_path, cases):
    exact = cases.astype(float)
    exact[7] += 0.1
    for index, case in enumerate(cases):
        if index in (2, 3):
            _scaled(tmp_path / f"{index}.fits", case, 1 / index**2)
        elif index == 7:
            np.save(tmp_path / "7.npy", exact[7])
        else:
            fits.writeto(tmp_path / f"{index}.fits", case)
    assert relative_error(template(tmp_path), template(exact)) < 1e-12


def test_a_folder_of_frames(tmp_path, cases):
    for index, frame in enumerate(cases.reshape(-1, 6, 7)):
        np.save(tmp_path / f"frame_{index}.npy", frame)
    assert np.array_equal(template(tmp_path, frames=2), template(cases))


def test_one_of_several_arrays_is_picked_by_name(tmp_path, cases):
    np.savez(tmp_path / "a.npz", dark=cases * 0, light=cases)
    images = [fits.ImageHDU(cases, name="SCI"), fits.ImageHDU(cases * 0, name="DQ")]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(tmp_path / "a.fits")
    for name, listed, picked in [("a.npz", "dark, light", "light"), ("a.fits", "SCI, DQ", "sci")]:
        with pytest.raises(ValueError, match=rf"Pick one of {listed} \(each 12 x 2 x 6 x 7\)"):
            template(tmp_path / name)
        assert np.array_equal(template(f"{tmp_path / name}:{picked}"), template(cases))
    assert np.array_equal(template(f"{tmp_path}/a.fits:1"), template(cases))


class TestObserverFile:
    @pytest.fixture
    def observer(self, tmp_path, cases):
        np.save(tmp_path / "night.npy", cases)
        return prewhiten.fit(
            tmp_path / "night.npy",
            cases + 1.0,
            read_noise=2,
            observer="spatial-hotelling",
            roi="1:5,2:7",
        )

    def test_round_trip(self, tmp_path, cases, observer):
        observer.save(tmp_path / "observer.npz")
        loaded = prewhiten.load(tmp_path / "observer.npz")
        assert loaded.__getstate__().keys() == observer.__getstate__().keys()
        assert not loaded.inputs  # absolute paths stay out of a file that may be shared
        for name, value in (observer.__getstate__() | {"inputs": loaded.inputs}).items():
            np.testing.assert_equal(getattr(loaded, name), value)
        assert np.array_equal(loaded.score(cases), observer.score(cases))
        with pytest.raises(ValueError, match="no covariance"):
            loaded.covariance.inverse_block(0, 0)

    def test_opens_without_pickle_and_says_how_it_was_made(self, tmp_path, observer):
        observer.save(tmp_path / "observer.npz")
        with np.load(tmp_path / "observer.npz", allow_pickle=False) as archive:
            assert archive["format_version"] == 1
            text = archive["description"].item().decode()
        provenance = json.loads(text)["provenance"]
        assert provenance["absent"] == {"name": "night.npy", "cases": [12], "case_shape": [2, 6, 7]}
        assert (provenance["read_noise"], provenance["prewhiten"]) == (2, prewhiten.__version__)
        assert str(tmp_path) not in text

    @pytest.mark.parametrize(("name", "read"), [("w.npy", np.load), ("w.fits", fits.getdata)])
    def test_bare_template(self, tmp_path, observer, name, read):
        observer.save(tmp_path / name)
        assert np.array_equal(read(tmp_path / name), observer.template)
        assert np.array_equal(prewhiten.load(tmp_path / name).template, observer.template)

    def test_version_1_keeps_opening(self):
        """The file holds a fit to a constant 12 and the signal 0, 1 ... 5, with read noise 2."""
        observer = prewhiten.load(Path(__file__).parent / "data" / "observer-v1.npz")
        summed_signal = 2 * np.arange(6).reshape(2, 3)
        np.testing.assert_allclose(observer.template, [summed_signal / (4 + 24)] * 2, rtol=1e-14)
        assert (observer.name, str(observer.region)) == ("spatial-hotelling", "1:3,0:3")
        assert observer.score(np.ones((4, 4))) == pytest.approx(30 / 28)
        assert observer.provenance["read_noise"] == 2

    def test_other_archives_are_refused(self, tmp_path, cases):
        np.savez(tmp_path / "later.npz", format_version=2)
        np.savez(tmp_path / "cases.npz", cases)
        with pytest.raises(ValueError, match="format version 2"):
            prewhiten.load(tmp_path / "later.npz")
        with pytest.raises(ValueError, match="not an observer file"):
            prewhiten.load(tmp_path / "cases.npz")
