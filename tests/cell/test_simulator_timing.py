"""The simulator's cycle counts, against loops and transfers that are counted out here."""

import math
from contextlib import ExitStack

import pytest

from spusim.harness import SUCCESS, Context, assemble, run, session

pytestmark = pytest.mark.cell

MISS = 18
DMA_LATENCY = 1000
MAILBOX_LATENCY = 16000


def report_of(source, **options):
    outcome = run(source, **options)
    assert outcome.stop == SUCCESS
    return outcome.report


def cycles_per_turn(body, before=""):
    """The cycles of one turn of a loop, in its steady state.

    The loop starts on a pair of instructions. It adds a decrement and a branch, at label 2, to the
    body, whose length is even. They take 3 cycles: 2 until the counter is ready, and the branch.
    """

    def cycles(turns):
        loop = f".balign 8; 1: {body}; ai $9, $9, -1; 2: brnz $9, 1b"
        return report_of(f"il $9, {turns}; {before}; {loop}")["cycles"]

    return (cycles(110) - cycles(10)) / 100


HINT = "hbrr 2f, 1f"
DFMA = "; ".join(f"dfma ${t}, $10, $11" for t in range(20, 24))


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        pytest.param("a $20, $10, $11; lqa $21, buffer", 1, id="even and odd pipes pair"),
        pytest.param("lqa $21, buffer; a $20, $10, $11", 2, id="odd and even do not"),
        pytest.param("nop; a $20, $10, $11; lqa $21, buffer; lnop", 4, id="nor across pairs"),
        pytest.param("nop; lnop", 1, id="no-operations pair"),
        pytest.param("a $20, $10, $11; rotqbyi $21, $20, 1", 3, id="a pair waits for itself"),
        pytest.param(DFMA, 4 * 7, id="double precision blocks for 6"),
        pytest.param("dfma $20, $10, $11; lnop; dfma $21, $10, $11; lnop", 16, id="never pairs"),
        pytest.param("dfma $20, $10, $11; dfma $20, $10, $11", 2 * 13 - 3, id="one accumulator"),
        pytest.param("lqa $10, buffer; dfm $20, $10, $11", 6 + 7, id="a load feeds a product"),
    ],
)
def test_issue_rules(body, cycles):
    assert cycles_per_turn(body, HINT) == cycles + 3


@pytest.mark.parametrize(
    ("producer", "latency"),
    [
        ("a $20, $10, $11", 2),
        ("shl $20, $10, $11", 4),
        ("cntb $20, $10", 4),
        ("shufb $20, $10, $11, $12", 4),
        ("lqa $20, buffer", 6),
        ("rchcnt $20, $ch23", 6),
        ("mpy $20, $10, $11", 7),
        ("dfa $20, $10, $11", 13),
    ],
)
@pytest.mark.parametrize("consumer", ["a $21, $20, $10", "a $21, $10, $20", "stqa $20, buffer"])
def test_latencies(producer, latency, consumer):
    assert cycles_per_turn(f"{producer}; {consumer}", HINT) == latency + 1 + 3


@pytest.mark.parametrize(
    ("hint", "penalty"),
    [
        ("hbrr 2f, 1f", 0),
        ("hbra 2f, 1f", 0),
        ("ila $8, 1f; hbr 2f, $8", 0),
        ("hbrr 2f, 1f; hbrp", 0),
        ("lnop", MISS),
        ("hbrr 2f, 2f", MISS),
        ("hbrr 1f, 1f", MISS),
        ("hbrr 2f, 1f; hbrr 1f, 1f", MISS),
        ("hbrr 2f, 1f; sync", MISS),
    ],
)
def test_only_the_right_hint_saves_a_taken_branch(hint, penalty):
    assert cycles_per_turn(DFMA, hint) == 4 * 7 + 3 + penalty


@pytest.mark.parametrize("hint", ["hbrr 2f, 1f", "hbra 2f, 1f", "ila $8, 1f; hbr 2f, $8"])
def test_a_hint_reaches_past_128_instructions(hint):
    assert cycles_per_turn(".rept 200; lnop; .endr", hint) == 200 + 3


def lnops(count):
    return "; ".join(count * ["lnop"])


@pytest.mark.parametrize(
    ("source", "cycles"),
    [
        pytest.param("brnz $9, 1f; 1:", 1, id="not taken"),
        pytest.param("brz $9, 1f; 1:", 1 + MISS, id="taken"),
        pytest.param(f"{HINT}; {lnops(7)}; 2: br 1f; 1:", 9 + MISS, id="hint too near"),
        pytest.param(f"{HINT}; {lnops(8)}; 2: br 1f; 1:", 15 + 1, id="waits for the hint"),
        pytest.param(f"{HINT}; {lnops(20)}; 2: br 1f; 1:", 22, id="hint in time"),
        pytest.param(f"{HINT}; {lnops(20)}; 2: brnz $9, 1f; 1:", 22 + MISS, id="hint is wrong"),
        pytest.param("dsync", 1 + MISS, id="dsync"),
    ],
)
def test_cycles_until_the_exit(source, cycles):
    assert report_of(source)["cycles"] == cycles


def test_instructions_are_counted():
    report = report_of(f"il $9, 10; 1: {DFMA}; ai $9, $9, -1; brnz $9, 1b")
    assert (report["instructions"], report["double_instructions"]) == (1 + 10 * 6 + 1, 10 * 4)


def bus_cycles(size, sharers=1):
    return math.ceil(size * sharers * 32 / 228)  # 22.8 GB/s at 3.2 GHz


@pytest.mark.parametrize("command", ["GET", "PUT"])
@pytest.mark.parametrize(
    ("host", "size", "lines", "spes"),
    [(0, 16, 1, 1), (112, 32, 2, 1), (0, 16384, 128, 1), (0, 16384, 128, 6)],
)
def test_a_transfer_takes_its_latency_and_its_share_of_the_bus(command, host, size, lines, spes):
    start = f"dma {command}, buffer, {host}, {size}"
    report, empty = report_of(f"{start}; wait", spes=spes), report_of("dma GET, buffer, 0, 0; wait")
    assert report["cycles"] - empty["cycles"] == bus_cycles(128 * lines, spes)
    assert report["dma_bytes"] == size


def test_a_wait_stalls_for_the_rest_of_the_latency():
    report = report_of("dma GET, buffer, 0, 0; wait")
    # From the command: 1 to issue it, then 3 for each of the two writes that ask for the status.
    assert report["dma_stall_cycles"] == [DMA_LATENCY - 7]


def test_queued_transfers_pay_the_latency_once():
    one = report_of("dma GET, buffer, 0, 16384; wait")
    two = report_of("dma GET, buffer, 0, 16384; dma GET, buffer+16384, 0, 16384; wait")
    assert two["cycles"] - one["cycles"] == bus_cycles(16384)


def test_a_hidden_transfer_costs_a_cycle_for_each_line():
    work = f"il $9, 200; 1: {DFMA}; ai $9, $9, -1; brnz $9, 1b"
    assert report_of(f"dma GET, buffer, 0, 16384; {work}; wait")["dma_stall_cycles"] == [128]


def test_the_seventeenth_transfer_waits_for_the_first():
    def cycles(transfers):
        return run(transfers * "dma GET, buffer, 0, 0;" + "stop 1").report["cycles"]

    assert cycles(16) < DMA_LATENCY < cycles(17)


# Replies to each word n after n turns of a loop of 21 cycles, and exits on 0.
WORKER = """
3:  rdch $9, $ch29
    brz $9, 4f
    {}
1:  ai $9, $9, -1
    brnz $9, 1b
    wrch $ch28, $9
    br 3b
4:
"""
TURN = 3 + MISS


def report_of_rounds(rounds, job=""):
    with session() as reports, ExitStack() as stack:
        spus = [stack.enter_context(Context()) for _ in rounds[0]]
        for spu in spus:
            spu.load(assemble(WORKER.format(job))).start()
        for words in rounds:
            for spu, word in zip(spus, words, strict=True):
                spu.send(word)
            for spu in spus:
                spu.receive()
        for spu in spus:
            spu.send(0)
    return reports[0]


def test_each_round_lasts_as_long_as_its_slowest_spu():
    least = report_of_rounds([(1, 1, 1), (1, 1, 1)])
    uneven = report_of_rounds([(1001, 1, 501), (1, 2001, 501)])
    assert uneven["cycles"] - least["cycles"] == (1000 + 2000) * TURN
    extra = [a - b for a, b in zip(uneven["busy_cycles"], least["busy_cycles"], strict=True)]
    assert extra == [1000 * TURN, 2000 * TURN, 1000 * TURN]


def test_a_round_trip_takes_the_mailbox_latency():
    # 6 for the word to be read, 1 for the first branch, and 3 for the loop's only turn.
    extra = report_of_rounds([(1,), (1,)])["cycles"] - report_of_rounds([(1,)])["cycles"]
    assert extra == MAILBOX_LATENCY + 6 + 1 + 3


def test_live_contexts_share_the_bus():
    job = "dma GET, buffer, 0, 16384; wait"
    one, three = report_of_rounds([(1,)], job), report_of_rounds([(1, 1, 1)], job)
    assert three["cycles"] - one["cycles"] == bus_cycles(16384, 3) - bus_cycles(16384)


def test_the_report_does_not_depend_on_the_scheduling_of_threads():
    rounds = [[1 + 997 * (spu + step) % 5000 for spu in range(6)] for step in range(20)]
    job = "dma PUT, buffer, 0, 4096; wait"
    first, *others = (report_of_rounds(rounds, job) for _ in range(5))
    assert others == 4 * [first]
