"""Any input gives the right result or an InputError, and never another exception."""

import csv
import io
import json
import random
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import prewhiten
from damage import FEW, SAMPLES, damaged, values_of
from prewhiten import InputError
from prewhiten.cli import main
from prewhiten.cli.options import pair
from prewhiten.fields.targets import make_target
from prewhiten.io.region import Region
from prewhiten.io.tables import read_labels, read_numbers, read_scores
from prewhiten.parallel.memory import memory_size
from prewhiten.scanning.center import checked_center

NUMBERS = ["0", "1", "2", "7", "-1", "00", "1.5", "1,5", ".", "e", "1e999", "nan", "inf", "9" * 30]
ODD = [" ", "\t", "\0", "\n", "-", "+", "_", "\N{ARABIC-INDIC DIGIT THREE}", "²", "\udc80"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("0:,a\udc80", max_size=7),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("cases"), inner),
    max_leaves=4,
)


def typed(*words, most=8):
    """Text made of the words of a small language, numbers and odd characters."""
    pieces = st.sampled_from(words) | st.sampled_from(NUMBERS + ODD)
    return st.lists(pieces, max_size=most).map("".join)


def assignments(*keys):
    value = st.sampled_from([*NUMBERS, "0.5", "1e-300", "3", "11", "500"]) | typed("=", most=2)
    return st.lists(st.tuples(st.sampled_from(keys), value).map("=".join), max_size=3).map(",".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def saved(folder, text, encoding="utf-8"):
    (path := folder / "table.txt").write_bytes(text.encode(encoding, "surrogateescape"))
    return path


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, name):
    SAMPLES[name](path := tmp_path / name, FEW)
    content, expected, refusals = path.read_bytes(), values_of(tmp_path, name), 0
    for seed in range(40):
        path.write_bytes(damaged(content, random.Random(seed)))
        try:
            with np.errstate(invalid="ignore", over="ignore"):  # later checks refuse such values
                values = values_of(tmp_path, name)
        except InputError:
            refusals += 1
        else:
            has_checksum = name.endswith(("npz", "gz", "png"))
            assert np.array_equal(values, expected) or not has_checksum, seed
    assert refusals


@pytest.mark.parametrize(
    ("name", "sound", "wrong"),
    [("a.mha", b"MET_USHORT", b"MET_UCHAR"), ("map.hdr", b"type = 12", b"type = 1")],
)
def test_a_header_with_too_narrow_a_type(tmp_path, name, sound, wrong):
    SAMPLES[name](path := tmp_path / name, FEW)
    path.write_bytes(path.read_bytes().replace(sound, wrong))
    with pytest.raises(InputError, match=f"its header describes only {FEW.size};"):
        values_of(tmp_path, name)


class TestTables:
    @given(
        st.sampled_from(["", "truth,a\n0,1\n1,", "truth;group;a\n0;x;1\n1;", "group\n"]),
        typed("truth", "group", "a", ",", ";", '"', "\n", "\r", "#", "[", "\ufeff", "'", most=20),
    )
    def test_any_text(self, folder, start, text):
        path = saved(folder, start + text)
        with suppress(InputError):
            for absent, present in read_scores(path).scores.values():
                assert np.isfinite([absent.max(), present.max()]).all()
        with suppress(InputError):
            assert all(read_labels(path))
        with suppress(InputError):
            assert np.isfinite(read_numbers(path)).all()

    @given(
        st.lists(st.floats(-1e7, 1e7) | st.integers(-9999, 9999), min_size=2, max_size=5),
        st.sampled_from(["", ".0f", ".2f", ".3f", ".4e", ",.1f", ",.3f"]),
        st.sampled_from([".,", ",.", ", ", ".'"]),
        st.sampled_from(",;\t"),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )
    def test_scores_in_any_locale(self, folder, values, form, marks, delimiter, encoding):
        texts = [format(value, form) for value in values]
        local = [text.translate(str.maketrans(".,", marks)) for text in texts]
        rows = [("truth", "a"), *((int(row > 0), text) for row, text in enumerate(local))]
        csv.writer(table := io.StringIO(), delimiter=delimiter).writerows(rows)
        try:
            found = np.concatenate(
                read_scores(saved(folder, table.getvalue(), encoding)).scores["a"]
            )
        except InputError as error:
            message = str(error)
        else:
            assert found.tolist() == [float(text.replace(",", "")) for text in texts]
            return
        assert "may have a decimal mark or a thousands separator" in message

    @given(
        st.lists(st.floats(-360, 360), min_size=2, max_size=5),
        st.sampled_from([".0f", ".1f", ".3f", "g"]),
        st.sampled_from([",", ", ", ";", "\t", " "]),
    )
    def test_numbered_angles_are_never_taken_for_one_column(self, folder, angles, form, delimiter):
        lines = [f"{frame}{delimiter}{angle:{form}}" for frame, angle in enumerate(angles)]
        with pytest.raises(InputError, match="keep one column"):
            read_numbers(saved(folder, "\n".join(lines)))


class TestOptions:
    @given(typed(":", ",", ":,:") | st.tuples(*[typed("", most=1)] * 4).map("%s:%s,%s:%s".__mod__))
    def test_a_region_is_what_numpy_would_slice(self, text):
        image = np.arange(72).reshape(8, 9)
        with suppress(InputError):
            region = Region.parse(text, image.shape)
            bounds = [
                [int(n) if n.strip() else None for n in s.split(":")] for s in text.split(",")
            ]
            assert np.array_equal(image[region.slices], image[*(slice(*b) for b in bounds)])

    @given(typed("K", "m", "G", "T", "iB", "B", most=4))
    def test_memory(self, text):
        with suppress(InputError):
            size, number = memory_size(text), text.strip().upper().rstrip("IB")
            power = "KMGT".find(number[-1]) + 1
            assert size == int(float(number.rstrip("KMGT")) * 1024**power)

    @given(typed(",", most=4))
    def test_center(self, text):
        with suppress(ValueError):  # click turns it into a usage error
            row, column = checked_center(pair(text), (8, 9))
            assert [row, column] == [float(part) for part in text.split(",")]
            assert 0 <= row <= 7
            assert 0 <= column <= 8

    @given(
        st.sampled_from(["point:", "square:", "disc:", ""]),
        assignments("side", "radius", "blur") | typed("=", ",", ":", "side"),
    )
    def test_target(self, shape, settings):
        with suppress(InputError):
            target = make_target(shape + settings)
            assert 0 < target.pattern.max() <= 1 + 1e-12
            assert np.allclose(make_target(target.name).pattern, target.pattern, atol=1e-4)

    @given(
        st.sampled_from(["cho-lg:", "cho-dog:", "cho-gabor:", "npwe:", "hotelling:", ""]),
        assignments("width", "count", "row", "pixel", "distance") | typed("=", ",", ":", "width"),
    )
    def test_observer_settings(self, name, settings):
        absent = np.random.default_rng(0).normal(size=(30, 9, 9))
        with suppress(InputError):
            observer = prewhiten.fit(
                absent, signal=np.eye(9), measured=True, observer=name + settings or "npw"
            )
            assert np.isfinite(observer.template).all()


@pytest.fixture(scope="module")
def observer(folder):
    np.save(folder / "cases.npy", FEW)
    SAMPLES["observer.npz"](folder / "sound.npz", FEW)
    with np.load(folder / "sound.npz") as archive:
        return dict(archive)


@given(data=st.data())
def test_any_value_anywhere_in_an_observers_description(folder, observer, data):
    holder = description = json.loads(observer["description"].item())
    while True:
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(ANY_JSON)
    np.savez(folder / "w.npz", **observer | {"description": np.bytes_(json.dumps(description))})
    result = CliRunner().invoke(main, f"score {folder}/w.npz {folder}/cases.npy --json")
    assert result.exit_code in (0, 2), result.stderr
    if result.exit_code == 0:
        loaded = prewhiten.load(folder / "w.npz")
        assert loaded._repr_html_()
        assert len(json.loads(result.stdout)["scores"]) == len(FEW)
