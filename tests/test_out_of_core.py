"""Fits, scores and evaluations within a memory budget."""

import re
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits

import prewhiten
from oracles import paper_template, relative_error, speckle
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.sources import read
from prewhiten.native import Engine
from prewhiten.parallel import Team
from prewhiten.parallel.memory import available_memory, memory_size
from prewhiten.parallel.slabs import settle

SHAPE = (6, 30, 31)
TIGHT = {"memory": "1400K", "threads": 1}  # the files hold over twice as much


@pytest.fixture(scope="module")
def classes():
    rng = np.random.default_rng(4)
    absent = np.round(speckle(rng, 40, SHAPE, 1e4))
    return absent, absent + rng.integers(0, 50, absent.shape)


def _one_file(folder, cases):
    np.save(folder / "all.npy", cases)


def _scaled_fits(folder, cases):
    image = fits.PrimaryHDU((cases * 2 - 200).astype(np.int64))
    image.header.update(BSCALE=0.5, BZERO=100, BLANK=-999)
    image.writeto(folder / "all.fits")


def _mixed_folder(folder, cases):
    for index, case in enumerate(cases):
        if index % 3:
            fits.writeto(folder / f"{index}.fits", case.astype(np.uint16))
        else:
            np.save(folder / f"{index}.npy", case.astype(np.float32))


def _folder_of_frames(folder, cases):
    for index, frame in enumerate(cases.reshape(-1, *SHAPE[1:])):
        np.save(folder / f"{index}.npy", frame)


@pytest.fixture(scope="module", params=[_one_file, _scaled_fits, _mixed_folder, _folder_of_frames])
def files(request, classes, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("cases") for _ in classes]
    for folder, cases in zip(folders, classes, strict=True):
        request.param(folder, cases)
    return folders


@pytest.mark.parametrize(
    "options",
    [
        {"read_noise": 2},
        {"read_noise": 2, "roi": "3:29,1:30"},
        {"read_noise": 2, "observer": "matched-filter"},
        {"measured": True, "observer": "hotelling"},
    ],
)
def test_a_fit_in_slabs_equals_a_fit_in_memory(classes, files, options):
    observer = prewhiten.fit(*files, frames=6, **TIGHT, **options)
    assert observer.provenance["tasks"][0] > 1
    assert relative_error(observer.template, prewhiten.fit(*classes, **options).template) < 1e-10
    scores = observer.score(files[1], frames=6, memory="200K")
    assert np.array_equal(scores, observer.score(classes[1]))


def test_long_exposures_that_do_not_fit_are_summed_as_they_are_read(classes, files):
    options = {"read_noise": 2, "observer": "spatial-hotelling"}
    observer = prewhiten.fit(*files, frames=6, memory="800K", threads=1, **options)
    assert observer.provenance["tasks"][0] > 1
    assert relative_error(observer.template, prewhiten.fit(*classes, **options).template) < 1e-10


def test_an_evaluation_in_slabs_has_the_same_trials(classes, files):
    options = {"read_noise": 2, "trials": 200, "frames": 6}
    bounded = prewhiten.evaluate(*files, **TIGHT, **options).results[0]
    free = prewhiten.evaluate(*classes, **options).results[0]
    assert bounded.fitted.provenance["tasks"][0] > 1
    assert relative_error(bounded.present_scores, free.present_scores) < 1e-10


@pytest.mark.parametrize("memory", ["1000K", "2300K"])  # the second holds one slab, not the file
@pytest.mark.parametrize("method", ["factored", "blocks"])
def test_objects_in_slabs(tmp_path, rng, method, memory):
    absent = speckle(rng, 12, (2, 25, 25))
    present = absent[:, None] + speckle(rng, 9, (2, 25, 25))
    np.save(tmp_path / "present.npy", present)
    options = {"read_noise": 1, "memory": memory, "threads": 1, "method": method}
    observer = prewhiten.fit(absent, tmp_path / "present.npy", **options)
    assert relative_error(observer.template, paper_template(absent, present, 1)) < 1e-10


def test_a_value_that_is_not_finite_is_found_on_disk(tmp_path, classes):
    holed = classes[0].copy()
    holed[33, 4, 5, 6] = np.nan
    np.save(tmp_path / "holed.npy", holed)
    with pytest.raises(ValueError, match="case 33, frame 4, row 5, column 6"):
        prewhiten.fit(tmp_path / "holed.npy", classes[1], read_noise=1, **TIGHT)


def test_too_small_a_budget_names_one_that_does(files):
    def fit(memory):
        return prewhiten.fit(*files, frames=6, read_noise=1, memory=memory, threads=2)

    with pytest.raises(ValueError, match="needs at least") as refusal:
        fit("10K")
    least = re.search(r"at least (\w+)", str(refusal.value))[1]
    assert fit(least).template.shape == SHAPE
    with pytest.raises(ValueError, match=f"at least {least}"):
        fit(memory_size(least) - 1024)


@pytest.mark.parametrize(
    ("text", "size"), [("64M", 64 << 20), ("1.5GiB", 3 << 29), ("2 kb", 2048), ("900", 900)]
)
def test_sizes(text, size):
    assert memory_size(text) == size


@pytest.mark.parametrize("text", ["", "M", "-1G", "1,5G", "64 bits", 0.5, True])
def test_sizes_that_make_no_sense(text):
    with pytest.raises(ValueError, match="such as 64M"):
        memory_size(text)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {}, 8000),
        ("0::/job/step", {"job/memory.max": 4000, "job/step/memory.max": "max"}, 4000),
        ("0::/elsewhere", {"memory.max": 2000}, 2000),
        ("5:cpu:/a\n4:memory:/a", {"memory/a/memory.limit_in_bytes": 1000}, 1000),
    ],
)
def test_the_default_keeps_within_a_container(tmp_path, groups, limits, expected):
    contents = {"proc/meminfo": "MemAvailable:  8000 kB\n", "proc/self/cgroup": groups}
    for name, limit in limits.items():
        contents[f"sys/fs/cgroup/{name}"] = limit if limit == "max" else 1024 * limit
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n".replace("\n\n", "\n"))
    assert available_memory(tmp_path) == 0.75 * 1024 * expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_papers_size_fits_in_150_mebibytes(tmp_path, rng):
    for name, offset in (("a", 0), ("p", 1)):
        cases = np.lib.format.open_memmap(tmp_path / f"{name}.npy", "w+", "f8", (512, 25, 64, 64))
        for case in cases:
            case[...] = rng.random(case.shape, np.float32) + offset
    code = """
import re
from prewhiten.cli import main
main("fit a.npy p.npy --read-noise 1 --memory 64M -o w.npz".split(), standalone_mode=False)
main("score w.npz a.npy --memory 64M -o scores.csv".split(), standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    for name in "ap":
        (tmp_path / f"{name}.npy").unlink()
    assert int(output.split()[-1]) < 150 * 1024


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_are_gathered_from_a_file_until_it_is_cut_short(tmp_path, rng, threads):
    values, path = rng.normal(size=(40, 30_001)), tmp_path / "a.npy"
    np.save(path, values)
    file, engine, rows = read(path, "").values, Engine.choose(threads), np.empty((39, 30_000))
    starts = np.arange(39, 0, -1) * 30_001 + 1
    file.read_rows(engine, rows, starts)
    assert np.array_equal(rows, values[:0:-1, 1:])

    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(prewhiten.InputError, match="cut short"):
        file.read_rows(engine, rows, starts)
    with pytest.raises(prewhiten.InputError, match="cut short"):
        file.read_into(rows[0], starts[0])


@pytest.mark.parametrize(("sharers", "is_mapped"), [(1, False), (4, True)])
def test_ranks_on_one_machine_count_a_mapped_file_once(tmp_path, sharers, is_mapped):
    np.save(tmp_path / "a.npy", np.zeros((100, 32, 40)))  # 1 MB
    team = Team(Engine.choose(1), 2**20, sharers)
    (settled,) = settle(team, [Ensemble.of(read(tmp_path / "a.npy", ""), 2)], 0, 1000)
    assert settled.stored.is_resident == is_mapped
