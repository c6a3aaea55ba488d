"""The simulator's instructions, against hardware-checked vectors and the manual's definitions."""

import csv
import random
import re

import pytest

from spusim.harness import SOURCES, SUCCESS, Reason, evaluate, run

pytestmark = pytest.mark.cell

HALTED = (Reason.ERROR, 0x04)
PATTERN = 0x00112233_44556677_8899AABB_CCDDEEFF

# The vectors have no rows for these. This file and the tests of timing and channels run them.
WITHOUT_VECTORS = {
    *("lqd", "lqx", "lqa", "lqr", "stqd", "stqx", "stqa", "stqr"),
    *("br", "bra", "bi", "brsl", "brasl", "bisl", "hbr", "hbra", "hbrr"),
    *("brz", "brnz", "brhz", "brhnz", "biz", "binz", "bihz", "bihnz"),
    *("heq", "heqi", "hgt", "hgti", "hlgt", "hlgti"),
    *("nop", "lnop", "sync", "dsync", "stop", "rdch", "wrch", "rchcnt"),
}


def implemented():
    table = (SOURCES / "opcodes.def").read_text()
    return {name.lower() for name in re.findall(r"^OPCODE\((\w+)", table, re.MULTILINE)}


def case_of(row):
    """The row's own instruction word, with its operands in the registers that the word names."""
    word = int(row["instruction_word"], 16)
    fields = {"rc_or_rt_in": word & 127, "ra": word >> 7 & 127, "rb": word >> 14 & 127}
    inputs = {fields[name]: int(row[name], 16) for name in fields if row[name] != "-"}
    has_four_registers = word >> 31
    return f".long {word}", inputs, word >> 21 & 127 if has_four_registers else word & 127


def test_instructions_match_the_vectors(outside_data):
    with (outside_data / "spu/instruction-vectors.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    known = implemented()
    rows = [row for row in rows if row["mnemonic"] in known]
    assert known - {row["mnemonic"] for row in rows} == WITHOUT_VECTORS

    # No program can leave round-to-nearest, since fscrwr is not implemented.
    nearest = [row for row in rows if row["fpscr_in"] in ("-", 32 * "0")]
    assert (len(nearest), len(rows)) == (328, 331)
    results = evaluate([case_of(row) for row in nearest])
    for row, result in zip(nearest, results, strict=True):
        assert f"{result:032x}" == row["expected_rt"], row


def signed(value, bits):
    value %= 1 << bits
    return value - (value >> (bits - 1) << bits)


def rotate(value, count, bits):
    return value << count % bits | value >> bits - count % bits


# The vectors have a single row for most of these. Each is (lane bits, the lane's result), where c
# is the old value of the destination.
DEFINITIONS = {
    "addx": (32, lambda a, b, c: a + b + c % 2),
    "sfx": (32, lambda a, b, c: b - a - 1 + c % 2),
    "cg": (32, lambda a, b, c: a + b >= 2**32),
    "cgx": (32, lambda a, b, c: a + b + c % 2 >= 2**32),
    "bg": (32, lambda a, b, c: b >= a),
    "bgx": (32, lambda a, b, c: b >= a if c % 2 else b > a),
    "avgb": (8, lambda a, b, c: (a + b + 1) // 2),
    "absdb": (8, lambda a, b, c: abs(a - b)),
    "mpy": (32, lambda a, b, c: signed(a, 16) * signed(b, 16)),
    "mpyu": (32, lambda a, b, c: (a % 2**16) * (b % 2**16)),
    "mpyh": (32, lambda a, b, c: (a >> 16) * signed(b, 16) << 16),
    "mpys": (32, lambda a, b, c: signed(a, 16) * signed(b, 16) >> 16),
    "mpyhh": (32, lambda a, b, c: signed(a >> 16, 16) * signed(b >> 16, 16)),
    "mpyhha": (32, lambda a, b, c: signed(a >> 16, 16) * signed(b >> 16, 16) + c),
    "mpyhhu": (32, lambda a, b, c: (a >> 16) * (b >> 16)),
    "mpyhhau": (32, lambda a, b, c: (a >> 16) * (b >> 16) + c),
    "cgt": (32, lambda a, b, c: -(signed(a, 32) > signed(b, 32))),
    "cgth": (16, lambda a, b, c: -(signed(a, 16) > signed(b, 16))),
    "cgtb": (8, lambda a, b, c: -(signed(a, 8) > signed(b, 8))),
    "clgt": (32, lambda a, b, c: -(a > b)),
    "clgth": (16, lambda a, b, c: -(a > b)),
    "clgtb": (8, lambda a, b, c: -(a > b)),
    "shl": (32, lambda a, b, c: a << b % 64),
    "shlh": (16, lambda a, b, c: a << b % 32),
    "rot": (32, lambda a, b, c: rotate(a, b, 32)),
    "roth": (16, lambda a, b, c: rotate(a, b, 16)),
    "rotm": (32, lambda a, b, c: a >> -b % 64),
    "rothm": (16, lambda a, b, c: a >> -b % 32),
    "rotma": (32, lambda a, b, c: signed(a, 32) >> -b % 64),
    "rotmah": (16, lambda a, b, c: signed(a, 16) >> -b % 32),
    "shlqbi": (128, lambda a, b, c: a << (b >> 96) % 8),
    "shlqby": (128, lambda a, b, c: a << (b >> 96) % 32 * 8),
    "shlqbybi": (128, lambda a, b, c: a << (b >> 99) % 32 * 8),
    "rotqbi": (128, lambda a, b, c: rotate(a, (b >> 96) % 8, 128)),
    "rotqby": (128, lambda a, b, c: rotate(a, (b >> 96) * 8, 128)),
    "rotqbybi": (128, lambda a, b, c: rotate(a, (b >> 99) * 8, 128)),
    "rotqmbi": (128, lambda a, b, c: a >> -(b >> 96) % 8),
    "rotqmby": (128, lambda a, b, c: a >> -(b >> 96) % 32 * 8),
    "rotqmbybi": (128, lambda a, b, c: a >> -(b >> 99) % 32 * 8),
}


@pytest.mark.parametrize("mnemonic", DEFINITIONS)
def test_random_operands_follow_the_definition(mnemonic):
    bits, define = DEFINITIONS[mnemonic]
    draw = random.Random(mnemonic)
    edges = [0, 1, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1]

    def lane():
        return draw.choice(edges) if draw.random() < 0.4 else draw.getrandbits(bits)

    def join(lanes):
        return sum(value % 2**bits << bits * i for i, value in enumerate(lanes))

    operands = [[[lane() for _ in range(128 // bits)] for _ in "abc"] for _ in range(300)]
    code = f"{mnemonic} $12, $10, $11"
    results = evaluate([(code, dict(enumerate(map(join, abc), 10)), 12) for abc in operands])
    assert results == [join(map(define, *abc, strict=True)) for abc in operands]


# Each names `buffer + 0x1000`: the low four bits are dropped, and addresses wrap at 256 KiB.
ADDRESSINGS = [
    "ila $11, buffer+0x102f; {}qd $10, -32($11)",
    "ila $11, buffer+0x1009; ilhu $12, 4; {}qx $10, $11, $12",
    "{}qa $10, buffer+0x1004",
    "{}qr $10, buffer+0x100c",
]


@pytest.mark.parametrize("access", ADDRESSINGS)
def test_loads_and_stores_find_their_address(access):
    fill = "dma GET, buffer+0x1000, 0, 16; wait"
    loaded = f"{fill}; {access.format('l')}; stqa $10, buffer; dma PUT, buffer, 16, 16; wait"
    stored = (
        f"dma GET, buffer, 0, 16; wait; lqa $10, buffer; {access.format('st')};"
        "dma PUT, buffer+0x1000, 16, 16; wait"
    )
    for source in (loaded, stored):
        assert run(source, memory=PATTERN.to_bytes(16)).memory[16:32] == PATTERN.to_bytes(16)


def is_taken(branch, tested=0):
    """Whether `branch` goes to label 1, whose address $11 holds with its low bits set."""
    code = f"ila $11, 1f+3; il $12, -1; {branch}; il $12, 0; 1:"
    return evaluate([(code, {10: tested << 96 | 0xFFFF_FFFF_FFFF}, 12)]) != [0]


@pytest.mark.parametrize("form", ["br{} $10, 1f", "bi{} $10, $11"])
@pytest.mark.parametrize(
    ("condition", "taken"),
    [
        ("z", [True, False, False]),
        ("nz", [False, True, True]),
        ("hz", [True, False, True]),
        ("hnz", [False, True, False]),
    ],
)
def test_conditional_branches_test_the_preferred_slot(form, condition, taken):
    assert [is_taken(form.format(condition), word) for word in (0, 1, 0x10000)] == taken


@pytest.mark.parametrize("branch", ["br 1f", "bra 1f", "bi $11"])
def test_jumps_are_taken(branch):
    assert is_taken(branch)


@pytest.mark.parametrize("call", ["brsl $11, 1f", "brasl $11, 1f", "bisl $11, $11"])
def test_calls_link_to_the_next_instruction(call):
    link, following = evaluate(
        [(f"ila $11, 1f; {call}; 2: stop 1; 1:", {}, 11), ("ila $11, 2b", {}, 11)]
    )
    assert link == following >> 96 << 96


@pytest.mark.parametrize("form", ["il $11, 5; {} $10, $11", "{}i $10, 5"])
@pytest.mark.parametrize(("mnemonic", "halting"), [("heq", [5]), ("hgt", [6]), ("hlgt", [-1, 6])])
def test_halts(form, mnemonic, halting):
    for value in (-1, 4, 5, 6):
        stop = run(f"il $10, {value}; {form.format(mnemonic)}").stop
        assert stop == (HALTED if value in halting else SUCCESS)
