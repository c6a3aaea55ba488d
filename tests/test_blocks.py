"""The paper's schedule, and resuming it."""

import numpy as np
import pytest
from click.testing import CliRunner

import prewhiten
from oracles import paper_template, relative_error, speckle
from prewhiten.cli import main
from prewhiten.covariance import blocks


@pytest.mark.parametrize("brightness", [100.0, 1e8])
def test_the_blocks_alone_give_the_template(backend, rng, brightness):
    absent = speckle(rng, 37, (4, 9, 13), brightness, modes=5)
    present = absent + speckle(rng, 37, (4, 9, 13))
    observer = prewhiten.fit(absent, present, read_noise=2, method="blocks")
    assert observer.provenance["tasks"] == [4]
    assert observer.provenance["solver"]["error"] < 3e-11  # so nothing was corrected
    assert relative_error(observer.template, paper_template(absent, present, 2)) < 1e-10


def test_digits_that_cancel_are_restored(rng):
    absent = speckle(rng, 90, (2, 4, 5), 1e10)
    observer = prewhiten.fit(absent, absent * 1.001, read_noise=2, method="blocks")
    assert observer.provenance["solver"]["error"] > 1e-10
    assert relative_error(observer.template, paper_template(absent, absent * 1.001, 2)) < 1e-10


def test_measured_images(rng):
    absent, present = speckle(rng, 30, (3, 6, 7), modes=3), speckle(rng, 25, (3, 6, 7), modes=3)
    by_blocks = prewhiten.fit(absent, present, measured=True, method="blocks")
    assert by_blocks.provenance["solver"]["error"] < 3e-11
    expected = prewhiten.fit(absent, present, measured=True, observer="hotelling").template
    assert relative_error(by_blocks.template, expected) < 1e-10


class TestCheckpoint:
    COMMAND = "fit a.npy p.npy --read-noise 1 --method blocks -o w.npz"

    @pytest.fixture
    def stopped(self, tmp_path, monkeypatch, rng):
        """A run that was stopped at the fourth of its five frames."""
        monkeypatch.chdir(tmp_path)
        absent = np.round(speckle(rng, 9, (5, 6, 7)))
        np.save("a.npy", absent)
        np.save("p.npy", absent + 1)
        work = blocks._sum_blocks

        def stop_at_frame_3(*arguments):
            if arguments[3] == 3:
                raise KeyboardInterrupt
            return work(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(blocks, "_sum_blocks", stop_at_frame_3)
            assert CliRunner().invoke(main, self.COMMAND).exit_code == 130
        assert not (tmp_path / "w.npz").exists()
        return sorted((tmp_path / "w.npz.checkpoint").iterdir())

    def frames_done(self):
        assert CliRunner().invoke(main, self.COMMAND).exit_code == 0
        observer = prewhiten.load("w.npz")
        assert observer.provenance["solver"]["error"] < 3e-11
        expected = paper_template(np.load("a.npy"), np.load("p.npy"), 1)
        assert relative_error(observer.template, expected) < 1e-10
        return observer.provenance["tasks"]

    def test_a_stopped_run_resumes(self, stopped):
        assert self.frames_done() == [2]
        assert not stopped[0].parent.exists()

    def test_a_damaged_frame_is_done_again(self, stopped):
        stopped[1].write_bytes(stopped[1].read_bytes()[:-8])
        assert self.frames_done() == [3]

    def test_other_inputs_start_afresh(self, stopped):
        """Swapping one pixel between two cases changes no mean, and not the signal."""
        for name in ("a.npy", "p.npy"):
            cases = np.load(name)
            assert cases[0, 4, 0, 0] != cases[1, 4, 0, 0]
            cases[:2, 4, 0, 0] = cases[1::-1, 4, 0, 0].copy()
            np.save(name, cases)
        assert self.frames_done() == [5]
