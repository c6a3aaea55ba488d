"""Everything that writes, against full disks, locked folders, its own inputs and being killed."""

import ctypes
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import prewhiten
from forked import in_child
from oracles import speckle
from prewhiten.cli import main
from prewhiten.io.atomic import staged_file, staged_folder
from prewhiten.io.raster import Georeferencing, write_raster
from prewhiten.simulate import study

FIT = "fit a.npy p.npy --read-noise 1"
EVALUATE = "evaluate a.npy p.npy --read-noise 1 --trials 50"
SCAN = "scan cube.npy --psf psf.npy --angles angles.npy --center 16,16"
ANOMALIES = "anomalies fine.tif --detector autoregressive --gaussian"

# Each command, whose output is `out` or in it, and the function that does its long work.
COMMANDS = {
    "demo --sequences 2 -o out": "simulate.study.demo",
    f"{FIT} -o out/w.npz": "observers.fit",
    f"{FIT} -o out/w.npy": "observers.fit",
    f"{FIT} -o out/w.fits": "observers.fit",
    "score w.npz a.npy -o out/s.csv": "observers.load",
    f"{EVALUATE} -o out": "evaluation.evaluate",
    "roc s.csv -o out": "io.tables.read_scores",
    "simulate ao --sequences 1 --frames 1 -o out": "simulate.ao",
    "simulate ct --scans 2 -o out": "simulate.ct",
    "simulate adi -o out": "simulate.rotating_sky.adi",
    "simulate scene -o out": "simulate.landscape.scene",
    "simulate field --shape 40 -o out/f.npy": "simulate.field_with_truth",
    "simulate field --like fine.tif -o out/f.tif": "simulate.field_with_truth",
    f"{SCAN} -o out": "scanning.scan",
    f"{ANOMALIES} -o out": "fields.anomalies.find_anomalies",
    "fuse coarse.tif fine.tif -o out/f.tif": "fields.fusion.fusing.open_coarse",
    "fuse coarse.tif fine.tif -o out/f.npy": "fields.fusion.fusing.open_coarse",
}
CALLS = {
    "save": lambda: prewhiten.load("w.npz").save("out/w.npy"),
    "write_report": lambda: prewhiten.write_report(
        prewhiten.evaluate("a.npy", "p.npy", read_noise=1, trials=50), "out"
    ),
}
WRITERS = [*COMMANDS, *CALLS]


def write(writer):
    """Run a command, or a Python call that ends as a command would."""
    if writer not in CALLS:
        main(writer.split())
    try:
        CALLS[writer]()
    except prewhiten.InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def succeed(writer):
    if writer in CALLS:
        CALLS[writer]()
    else:
        result = CliRunner().invoke(main, writer, catch_exceptions=False)
        assert (result.exit_code, result.stderr) == (0, "")


def contents(folder="."):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(8)
    absent = speckle(rng, 16, (3, 18, 19))
    psf = np.exp(-((np.indices((9, 9)) - 4) ** 2).sum(axis=0) / 4)
    arrays = {
        "a": absent,
        "p": absent + 0.5,
        "cube": rng.normal(100, 1, (12, 33, 33)),
        "psf": psf,
        "angles": np.linspace(0, 70, 12),
    }
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)
    prewhiten.fit(absent, absent + 0.5, read_noise=1).save(folder / "w.npz")
    (folder / "s.csv").write_text("truth,a\n0,1\n0,3\n1,2\n1,4\n")
    fine = rng.normal(size=(96, 96)).cumsum(axis=0).cumsum(axis=1).astype(np.float32)
    coarse = fine.reshape(24, 4, 24, 4).mean(axis=(1, 3))
    for name, values, step in ("fine", fine, 1), ("coarse", coarse, 4):
        place = Georeferencing((step, 0, 500_000, 0, -step, 100_000), "EPSG:32612")
        write_raster(folder / f"{name}.tif", values, place)
    return folder


@pytest.fixture(autouse=True)
def _among_the_inputs(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module", autouse=True)
def _quick_demo():
    """The study takes seconds, and only its writing is of interest here."""
    demo = study.demo(sequences=2)
    small = replace(demo, results=demo.results[:1], comparisons=[])
    with mock.patch.object(study, "demo", return_value=small):
        yield


@pytest.fixture(scope="module")
def known_sizes():
    return {}


@pytest.fixture
def sizes(writer, known_sizes):
    """The size of each file that `writer` makes. An earlier run's files stand in their place."""
    if writer not in known_sizes:
        succeed(writer)
        known_sizes[writer] = {path: path.stat().st_size for path in Path("out").iterdir()}
    Path("out").mkdir(exist_ok=True)
    for path in known_sizes[writer]:
        path.write_text("from an earlier run")
    return known_sizes[writer]


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Take from root the capability by which it writes anywhere."""
    if os.geteuid() == 0:
        libc, version, override = ctypes.CDLL(None), 0x20080522, 1 << 1
        header, sets = (ctypes.c_uint32 * 2)(version, 0), (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        sets[0] &= ~override  # effective
        sets[1] &= ~override  # permitted
        assert libc.capset(header, sets) == 0


def signal_at_rename(number, count=0):
    renames = itertools.count()

    def hook(event, _arguments):
        if event == "os.rename" and next(renames) == count:
            signal.raise_signal(number)

    sys.addaudithook(hook)


def assert_refused(outcome, cause):
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1), outcome.stderr
    assert cause in outcome.stderr


def test_every_command_that_writes_is_here():
    def writing(group, words=()):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from writing(command, (*words, name))
            elif any(option.name == "output" for option in command.params):
                yield " ".join((*words, name))

    assert [name for name in writing(main) if not any(c.startswith(name) for c in COMMANDS)] == []


@pytest.mark.parametrize("writer", WRITERS)
def test_a_disk_that_fills(writer, sizes):
    """Libraries report a failure in the last buffer least well, so that is where the room ends."""
    before = contents()
    outcome = in_child(partial(limit_files, max(sizes.values()) - 9), partial(write, writer))
    assert_refused(outcome, "cannot be written (File too large)")
    assert contents() == before


@pytest.mark.parametrize("writer", COMMANDS)
@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [
        (partial(limit_files, 0), "File too large"),
        (lambda: Path("out").chmod(0o555), "Permission denied"),
        (lambda: [path.chmod(0o444) for path in Path("out").iterdir()], "write-protected"),
    ],
    ids=["full", "folder", "files"],
)
@pytest.mark.usefixtures("sizes")
def test_an_unwritable_output_is_found_before_the_work(writer, obstacle, cause):
    before = contents()
    with mock.patch(f"prewhiten.{COMMANDS[writer]}", side_effect=AssertionError("work began")):
        assert_refused(in_child(obey_permissions, obstacle, partial(write, writer)), cause)
    assert contents() == before


@pytest.mark.parametrize("writer", CALLS)
@pytest.mark.usefixtures("sizes")
def test_an_unwritable_folder_in_python(writer):
    Path("out").chmod(0o555)
    assert_refused(in_child(obey_permissions, partial(write, writer)), "Permission denied")


@pytest.mark.parametrize("output", ["loop", "loop/in", "a.npy/in", "x" * 300, "new/" + "x" * 300])
@pytest.mark.parametrize("writer", [f"{FIT} -o {{}}/w.npz", "simulate ct --scans 2 -o {}"])
def test_an_impossible_path(writer, output):
    Path("loop").symlink_to("loop")
    before = contents()
    assert_refused(in_child(partial(write, writer.format(output))), "cannot be written")
    assert contents() == before


@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_in_mid_write_loses_nothing_and_the_next_run_clears_up(writer, sizes):
    def die_at_the_limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as abrupt as SIGKILL
        limit_files(max(sizes.values()) // 2)

    before = contents()
    assert in_child(die_at_the_limit, partial(write, writer)).status == -signal.SIGXFSZ
    assert contents().items() > before.items()
    succeed(writer)
    assert contents().keys() == before.keys()
    assert all(path.read_bytes() != before[str(path)] for path in sizes)


@pytest.mark.parametrize("writer", COMMANDS)
def test_sigterm_while_files_move_into_place(writer, sizes):
    before = contents()
    outcome = in_child(
        partial(signal_at_rename, signal.SIGTERM, len(sizes)), partial(write, writer)
    )
    assert outcome == (128 + signal.SIGTERM, "Stopped.\n")
    assert contents() == before


def write_run(text, names=("a.csv", "report.html", "z.csv")):
    with staged_folder("out") as folder:
        for name in names:
            (folder / name).write_text(text)


@pytest.mark.parametrize("count", range(7))
def test_sigkill_at_any_move_leaves_files_of_one_run(count):
    write_run("old")
    outcome = in_child(partial(signal_at_rename, signal.SIGKILL, count), partial(write_run, "new"))
    assert outcome.status == -signal.SIGKILL
    found = {path.name: path.read_text() for path in Path("out").glob("*.*") if path.is_file()}
    found.pop(".prewhiten-lock")
    assert len(set(found.values())) <= 1
    assert ("report.html" in found) == (len(found) == 3)
    write_run("next")
    assert not any(Path("out").glob(".*"))
    set_aside = [path.read_text() for path in Path("out").glob("previous-*/*")]
    assert set_aside == ["old"] * min(count, 3)


def test_writers_to_one_folder_take_turns():
    names = [f"{index}.csv" for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(8):
            [*pool.map(write_run, "abcd", [names] * 4)]
            assert len(contents("out")) == len(names)
            assert len({*contents("out").values()}) == 1


def test_leftovers_are_not_read_as_cases():
    def die_while_writing():
        with staged_file("cases/9.npy") as path:
            np.save(path, cases[0])
            signal.raise_signal(signal.SIGKILL)

    cases = np.load("a.npy")[:3]
    Path("cases").mkdir()
    for index, case in enumerate(cases):
        np.save(f"cases/{index}.npy", case)
    in_child(die_while_writing)
    assert len([*Path("cases").rglob("*.npy")]) == 4
    observer = prewhiten.load("w.npz")
    assert np.array_equal(observer.score("cases"), observer.score(cases))


# A command that reads {}, and the output of that command which this input will be.
READERS = [
    ("fit {} p.npy --read-noise 1 -o out/w.npy", "w.npy"),
    ("fit a.npy {} --read-noise 1 -o out/w.npy", "w.npy"),
    ("fit {}:cases p.npy --read-noise 1 -o out/w.npz", "w.npz"),
    ("fit a.npy --signal {} --read-noise 1 -o out/w.npy", "w.npy"),
    ("fit a.npy p.npy --read-noise {} -o out/w.npy", "w.npy"),
    ("score {} a.npy -o out/s.csv", "s.csv"),
    ("score w.npz a.npy {} -o out/s.csv", "s.csv"),
    (f"{EVALUATE} --groups {{}} -o out", "scores.csv"),
    (f"{EVALUATE} --signal {{}} -o out", "regions.png"),
    (f"{EVALUATE} --test a.npy {{}} -o out", "regions.png"),
    (f"{EVALUATE} --versus {{}} p.npy -o out", "regions.png"),
    ("evaluate a.npy p.npy --read-noise {} -o out", "regions.png"),
    ("roc {} -o out", "results.csv"),
    ("simulate field --like {} -o out/f.tif", "f.tif"),
    ("simulate field --targets 1 --target {} -o out/f.tif", "f.tif"),
    ("scan {} --psf psf.npy -o out", "flux.fits"),
    ("scan cube.npy --psf {} -o out", "flux.fits"),
    ("scan cube.npy --psf psf.npy --angles {} -o out", "contrast.csv"),
    (f"{SCAN} --train {{}} -o out", "flux.fits"),
    (f"{SCAN} --train a.npy --read-noise {{}} -o out", "error.fits"),
    ("anomalies {} -o out", "score.tif"),
    (f"{ANOMALIES} --target {{}} -o out", "score.tif"),
    (f"{ANOMALIES} --calibrate {{}} -o out", "score.tif"),
    ("fuse {} fine.tif -o out/f.tif", "f.tif"),
    ("fuse coarse.tif {} -o out/f.tif", "f.tif"),
    *(
        (f"fuse coarse.tif fine.tif --{option} {{}} -o out/f.npy", "f.npy")
        for option in ("blur", "noise", "mix", "weights", "covariance", "site-weights")
    ),
]


def refusal(command):
    before = contents()
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 2
    assert contents() == before
    return result.stderr


@pytest.mark.parametrize(("command", "name"), READERS)
def test_an_output_that_is_an_input(command, name):
    output, soft, hard = Path("out", name), Path(f"soft-{name}"), Path(f"hard-{name}")
    output.parent.mkdir()
    output.write_text("unreadable, so the refusal comes before any reading")
    soft.symlink_to(output)
    hard.hardlink_to(output)
    for source in (output, f"out/../out/{name}", soft, hard):
        assert "also an input" in refusal(command.format(source))
    output.unlink()
    output.symlink_to(hard.absolute())
    assert "also an input" in refusal(command.format(hard))


@pytest.mark.parametrize(
    "command",
    [
        "fit cases p.npy --read-noise 1 -o cases/w.npz",
        "fit cases p.npy --read-noise 1 -o link/w.npz",
        "fit cases p.npy --read-noise 1 -o pointer.npy",
        "evaluate a.npy cases --read-noise 1 -o cases",
        "scan cases --psf psf.npy -o link",
        f"{SCAN} --train cases -o cases",
    ],
)
def test_an_output_that_would_become_a_case(command):
    Path("cases").mkdir()
    Path("link").symlink_to("cases")
    Path("pointer.npy").symlink_to("cases/new.npy")
    assert "among the cases" in refusal(command)


def test_an_output_that_a_folder_reads():
    Path("cases").mkdir()
    Path("cases/1.npy").symlink_to("../a.npy")
    assert "also an input" in refusal("fit cases p.npy --read-noise 1 -o a.npy")
    Path("cases/IM0001").write_bytes(bytes(128) + b"DICM")
    assert "also an input" in refusal("score w.npz cases -o cases/IM0001")


def test_scores_do_not_replace_the_pixels_that_a_header_names():
    assert "named like an array" in refusal("score w.npz a.mhd -o a.raw")
    np.load("a.npy").tofile("pixels.dat")
    assert "not text" in refusal("score w.npz a.mhd -o pixels.dat")
    for _ in range(2):
        succeed("score w.npz a.npy -o scores.dat")


@pytest.mark.parametrize(
    ("writer", "name"),
    [("fuse coarse.tif fine.tif -o out/f.tif", "f.tif"), (f"{ANOMALIES} -o out", "score.tif")],
)
def test_a_tiffs_side_files_go_with_it(writer, name):
    """A GIS would otherwise show the old overviews, and put the new image in the old place."""
    import rasterio

    succeed(writer)
    clean = contents().keys()
    shutil.copy("coarse.tif", f"out/{name}.ovr")
    Path(f"out/{name}.aux.xml").write_text(
        "<PAMDataset><GeoTransform>7, 1, 0, 7, 0, -1</GeoTransform></PAMDataset>"
    )
    assert "also an input" in refusal(writer.replace("fine.tif", f"out/{name}.ovr"))
    before = contents()
    stopped = in_child(partial(signal_at_rename, signal.SIGTERM, 3), partial(write, writer))
    assert (stopped.status, contents()) == (128 + signal.SIGTERM, before)
    succeed(writer)
    assert contents().keys() == clean
    with rasterio.open(f"out/{name}") as written:
        assert written.transform.c == 500_000


def test_an_input_with_the_name_of_an_observers_file():
    Path("out").mkdir()
    np.savez("out/hotelling.npz", np.load("a.npy"))
    assert "also an input" in refusal(f"{EVALUATE} -o out".replace("a.npy", "out/hotelling.npz"))
    evaluation = prewhiten.evaluate("out/hotelling.npz", "p.npy", read_noise=1, trials=50)
    with pytest.raises(prewhiten.InputError, match="also an input"):
        prewhiten.write_report(evaluation, "out")
    assert os.listdir("out") == ["hotelling.npz"]  # noqa: PTH208


def test_python_keeps_what_it_read(monkeypatch):
    np.savetxt("scores.csv", np.arange(16) // 2, "%d")
    observer = prewhiten.fit("a.npy", "p.npy", read_noise=1)
    evaluation = prewhiten.evaluate("a.npy", "p.npy", read_noise=1, trials=50, groups="scores.csv")
    Path("other").mkdir()
    monkeypatch.chdir("other")
    before = contents("..")
    with pytest.raises(prewhiten.InputError, match="also an input"):
        observer.save("../p.npy")
    with pytest.raises(prewhiten.InputError, match="also an input"):
        prewhiten.write_report(evaluation, "..")
    assert contents("..") == before


def test_inputs_and_outputs_may_share_a_folder():
    Path("cases").mkdir()
    shutil.copy("a.npy", "cases")
    before = contents()
    for _ in range(2):
        succeed("evaluate cases p.npy --read-noise 1 --trials 50 -o .")
        succeed("score w.npz cases -o cases/scores.csv")
    assert contents().items() > before.items()


def test_files_of_an_earlier_report_are_kept_and_named():
    def last_lines(command):
        return CliRunner().invoke(main, f"{command} -o out").stdout.splitlines()[-2]

    assert "Kept" not in last_lines(f"{EVALUATE} --observer npw")
    Path("out/notes.txt").write_text("mine")
    assert last_lines(EVALUATE) == "Kept in out, and not from this run: npw.npz, npw.png"
    assert last_lines("roc s.csv").endswith("npw.png, regions.png, scores.csv")
    with pytest.warns(UserWarning, match="not from this run: npw.npz, npw.png"):
        succeed("write_report")
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_fit_by_blocks_on_a_disk_that_fills_goes_on_when_there_is_room():
    writer = f"{FIT} --method blocks -o w.npz"
    before = contents()
    assert_refused(in_child(partial(limit_files, 4000), partial(write, writer)), "File too large")
    assert contents().items() > before.items()  # the finished frames
    succeed(writer)
    assert contents().keys() == before.keys()


@pytest.mark.parametrize(
    ("handler", "outcome"), [(signal.SIG_DFL, (129, "Stopped.\n")), (signal.SIG_IGN, (0, ""))]
)
def test_a_closing_terminal_stops_a_command_except_under_nohup(handler, outcome):
    before = contents()
    steps = partial(signal.signal, signal.SIGHUP, handler), partial(signal_at_rename, signal.SIGHUP)
    assert in_child(*steps, partial(write, f"{FIT} -o w.npy")) == outcome
    assert contents().keys() - before.keys() == ({"w.npy"} if outcome[0] == 0 else set())


class TestStandardOutput:
    COMMAND = (sys.executable, "-m", "prewhiten", *FIT.split(), "-o", "new.npz")

    def run(self, stdout, command=COMMAND):
        environment = {key: text for key, text in os.environ.items() if key != "PYTHONUNBUFFERED"}
        done = subprocess.run(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment
        )
        return done.returncode, done.stderr

    def test_a_closed_pipe(self):
        receiver, sender = os.pipe()
        os.close(receiver)
        with os.fdopen(sender, "w") as pipe:
            assert self.run(pipe) == (1, "")
        assert prewhiten.load("new.npz").name == "hotelling"

    @pytest.mark.parametrize("command", [COMMAND, (*COMMAND[:3], "--help")], ids=["fit", "help"])
    def test_a_full_device(self, command):
        with Path("/dev/full").open("w") as full:
            status, message = self.run(full, command)
        assert (status, message.count("\n")) == (1, 1)
        assert "No space left" in message

    def test_unbuffered_output_that_is_cut_short(self):
        limited = (
            "import resource, prewhiten.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
        )
        command = sys.executable, "-uBc", f"{limited}; prewhiten.cli.main()", "info", "--json"
        with Path("info.json").open("w") as file:
            assert self.run(file, command) == (1, "Error: [Errno 27] File too large\n")

    @pytest.mark.parametrize("writer", COMMANDS)
    def test_files_are_written_even_if_nobody_reads_the_result(self, writer, sizes):
        def close_the_pipe():
            receiver, sender = os.pipe()
            os.close(receiver)
            sys.stdout = os.fdopen(sender, "w")

        before = contents()
        assert in_child(close_the_pipe, partial(write, writer)) == (1, "")
        assert all(path.read_bytes() != before[str(path)] for path in sizes)
