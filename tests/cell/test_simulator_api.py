"""The simulator as a libspe2: its calls, channels, settings and injected failures."""

import errno
import os
import time

import pytest

from spusim.harness import (
    ANY_BLOCKING,
    ANY_NONBLOCKING,
    SUCCESS,
    Context,
    Reason,
    assemble,
    evaluate,
    library,
    run,
    session,
)

pytestmark = pytest.mark.cell

COUNT_USABLE_SPES = 3
ECHO = "1: rdch $10, $ch29; brz $10, 2f; wrch $ch28, $10; br 1b; 2:"


def fails_with(number):
    return pytest.raises(OSError, match=os.strerror(number))


@pytest.mark.parametrize(
    ("settings", "count"), [({}, 6), ({"spes": 0}, 0), ({"spes": 8}, 8), ({"spes": "six"}, -1)]
)
def test_usable_spes(settings, count):
    with session(**settings):
        assert library().spe_cpu_info_get(COUNT_USABLE_SPES, -1) == count


@pytest.mark.parametrize("settings", [{"spes": 0}, {"fail": "create"}])
def test_creation_fails(settings):
    with session(**settings) as reports, fails_with(errno.ENODEV):
        Context()
    assert reports == []


def test_a_context_needs_events():
    with session(), fails_with(errno.ENOTSUP):
        Context(flags=0)


def test_loading_fails_on_request():
    with session(fail="load"), Context() as spu, fails_with(errno.ENOEXEC):
        spu.load(assemble(""))


@pytest.mark.parametrize(
    ("offset", "patch"),
    [
        pytest.param(0, b"#", id="magic"),
        pytest.param(4, b"\2", id="64-bit"),
        pytest.param(5, b"\1", id="little-endian"),
        pytest.param(7, b"\3", id="Linux ABI"),
        pytest.param(17, b"\1", id="relocatable"),
        pytest.param(19, b"\x14", id="PowerPC"),
        pytest.param(48, b"\0\0", id="no sections"),
        pytest.param(52 + 16, b"\0\1\0\0", id="segment larger in the file"),
        pytest.param(52 + 20, b"\0\4\0\1", id="segment larger than the local store"),
    ],
)
def test_a_bad_image_is_refused(offset, patch):
    image = assemble("")
    with session(), Context() as spu, fails_with(errno.ENOEXEC):
        spu.load(image[:offset] + patch + image[offset + len(patch) :])


def test_a_context_takes_one_program():
    with session(), Context() as spu:
        spu.start().join()
        assert (spu.result, spu.errno) == (-1, errno.EINVAL)
        spu.load(assemble(""))
        with fails_with(errno.EBUSY):
            spu.load(assemble(""))


def test_a_running_context_cannot_be_destroyed():
    with session(), Context() as spu:
        spu.load(assemble(ECHO)).start().send(7)
        spu.receive()
        with fails_with(errno.EAGAIN):
            spu.destroy()
        spu.send(0)


def test_a_program_receives_its_arguments():
    source = "stqa $1, buffer; stqa $4, buffer+16; stqa $5, buffer+32; dma PUT, buffer, 0, 48; wait"
    with session(), Context() as spu:
        spu.load(assemble(source)).start(envp=0x1122334455667788)
    expected = [0x3FFF0 << 32, 0, spu.memory.ctypes.data, 0, 0x1122334455667788, 0]
    assert spu.memory[:48].view(">u8").tolist() == expected


def test_a_program_resumes_after_a_signal():
    with session(), Context() as spu:
        spu.load(assemble("stop 0x77; stop 0x2005"))
        assert (spu.start().join(), spu.result) == ((Reason.SIGNAL, 0x77), 0x77)
        assert (spu.start().join(), spu.result) == ((Reason.EXIT, 5), 0)


@pytest.mark.parametrize(
    ("name", "result", "error"),
    [
        ("exit", 0, None),
        ("signal", 0x123, None),
        ("error", -1, errno.EFAULT),
        ("exception", -1, errno.EIO),
        ("fatal", -1, errno.EFAULT),
        ("callback", -1, errno.EFAULT),
        ("isolation", -1, errno.EFAULT),
    ],
)
def test_an_injected_failure_stops_the_newest_context(name, result, error):
    with session(fail=name), Context() as older, Context() as newest:
        for spu in (older, newest):
            spu.load(assemble(ECHO)).start().send(7, 0)
    assert older.stop == SUCCESS
    reason, code = newest.stop
    assert (reason, newest.result) == (Reason[name.upper()], result)
    assert code != 0
    assert error is None or newest.errno == error


def test_mailboxes_keep_order_and_block_when_full():
    with session(), Context() as spu:
        assert spu.send(1, 2, 3, behavior=ANY_NONBLOCKING) == 3
        assert spu.send(4, 99, behavior=ANY_BLOCKING) == 1
        assert spu.send(99, behavior=ANY_NONBLOCKING) == 0
        assert spu.poll() is None
        with fails_with(errno.EINVAL):
            spu.send(99, behavior=0)
        spu.load(assemble(ECHO)).start()
        assert spu.send(5, 0) == 2
        assert [spu.receive() for _ in range(5)] == [1, 2, 3, 4, 5]


def test_a_program_can_count_its_mail():
    source = """
        rchcnt $10, $ch29; rchcnt $11, $ch28; wrch $ch28, $10; rchcnt $12, $ch28
        stqa $11, buffer; stqa $12, buffer+16; dma PUT, buffer, 0, 32; wait
    """
    with session(), Context() as spu:
        spu.send(1, 2, 3)
        spu.load(assemble(source)).start().join()
        assert spu.receive() == 3
    assert spu.memory[:32].view(">u4")[::4].tolist() == [1, 0]


def test_waiting_takes_little_processor_time():
    with session(), Context() as spu:
        spu.load(assemble(ECHO)).start()
        processor, end = time.process_time(), time.monotonic() + 0.5
        while time.monotonic() < end:
            spu.poll()
        used = time.process_time() - processor
        spu.send(0)
    assert used < 0.1


@pytest.mark.parametrize(("offset", "size"), [(3, 1), (6, 2), (12, 4), (8, 8), (16, 48)])
def test_dma_moves_only_its_bytes(offset, size):
    source = f"""
        dma GET, buffer+{offset}, {offset}, {size}; wait
        dma PUT, buffer, 128, 128; dma PUT, buffer+{offset}, 256+{offset}, {size}; wait
    """
    before = bytes(range(1, 129))
    memory = run(source, memory=before + 256 * b"\xff").memory
    moved, rest = before[offset : offset + size], 128 - offset - size
    assert memory[128:256] == bytes(offset) + moved + bytes(rest)
    assert memory[256:384] == offset * b"\xff" + moved + rest * b"\xff"


def test_a_put_reaches_the_host_only_when_waited_for():
    source = "il $10, -1; stqa $10, buffer; dma PUT, buffer, 0, 16; stop 1; wait"
    with session(), Context() as spu:
        spu.load(assemble(source)).start().join()
        assert spu.memory[0] == 0
        spu.start().join()
        assert spu.memory[0] == 0xFF


def test_tag_channels():
    steps = [
        ("rchcnt $127, $ch21", 16),
        ("dma GET, buffer+1024, 0, 128, 1; dma GET, buffer+2048, 0, 16384, 2", 16),
        ("rchcnt $127, $ch21", 14),
        ("rchcnt $127, $ch23", 1),
        ("wait 0b1110, NONE", 0b1000),
        ("rdch $127, $ch12", 0b1110),
        ("wait 0b0110, ANY", 0b0010),
        ("write $ch23, ALL; rchcnt $127, $ch24", 0),
        ("1: rchcnt $127, $ch24; brz $127, 1b", 1),
        ("rdch $127, $ch24", 0b0110),
        ("rchcnt $127, $ch21", 16),
    ]
    results = evaluate([(code, {}, 127) for code, _ in steps])
    assert results == [expected << 96 for _, expected in steps]


def test_each_session_appends_one_report():
    with session() as reports:
        with Context() as first, Context() as second:
            first.load(assemble("lnop; lnop; lnop")).start()
            second.load(assemble("dfa $10, $10, $10")).start()
        with Context():
            pass
    assert reports[0] == {
        "spes": 2,
        "instructions": 4 + 2,
        "cycles": 7,
        "busy_cycles": [3, 7],
        "dma_stall_cycles": [0, 0],
        "dma_bytes": 0,
        "double_instructions": 1,
    }
    assert [(report["spes"], report["cycles"]) for report in reports[1:]] == [(1, 0)]
