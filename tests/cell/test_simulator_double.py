"""The simulator's double precision, against exact rationals rounded once."""

import math
import random
import struct
from fractions import Fraction

import pytest

from spusim.harness import evaluate

pytestmark = pytest.mark.cell

EXACT = {
    "dfa": lambda a, b, c: a + b,
    "dfs": lambda a, b, c: a - b,
    "dfm": lambda a, b, c: a * b,
    "dfma": lambda a, b, c: a * b + c,
    "dfms": lambda a, b, c: a * b - c,
    "dfnma": lambda a, b, c: -(a * b + c),
    "dfnms": lambda a, b, c: -(a * b - c),
}
FUSED = ["dfma", "dfms", "dfnma", "dfnms"]
DENORMAL = 2.0**-1030
DEFAULT_NAN = "7ff8000000000000"


def bits(value):
    return struct.pack(">d", value).hex()


def execute(mnemonic, triples):
    """The bits of each result. The triples (a, b, c) fill the two lanes in turn."""
    cases = []
    for left, right in zip(triples[::2], triples[1::2], strict=True):
        registers = [int(bits(x) + bits(y), 16) for x, y in zip(left, right, strict=True)]
        cases.append((f"{mnemonic} $12, $10, $11", dict(enumerate(registers, 10)), 12))
    return [f"{lane:016x}" for result in evaluate(cases) for lane in divmod(result, 2**64)]


def rounded_once(mnemonic, triples):
    # Converting a Fraction is correctly rounded, denormal results included.
    return [bits(float(EXACT[mnemonic](*map(Fraction, triple)))) for triple in triples]


def number(draw, least_exponent, most_exponent):
    magnitude = math.ldexp(1 + draw.random(), draw.randint(least_exponent, most_exponent))
    return draw.choice([magnitude, -magnitude])


@pytest.mark.parametrize("mnemonic", EXACT)
def test_random_operands_are_rounded_once(mnemonic):
    draw = random.Random(mnemonic)
    triples = [[number(draw, -30, 30) for _ in "abc"] for _ in range(2000)]
    assert execute(mnemonic, triples) == rounded_once(mnemonic, triples)


@pytest.mark.parametrize("mnemonic", FUSED)
@pytest.mark.parametrize("exponents", [(-30, 30), (-500, -490)], ids=["normal", "denormal"])
def test_cancellation_leaves_the_rounding_error_of_the_product(mnemonic, exponents):
    draw = random.Random(mnemonic)
    pairs = [(number(draw, *exponents), number(draw, *exponents)) for _ in range(1000)]
    triples = [(a, b, a * b if mnemonic.endswith("s") else -a * b) for a, b in pairs]
    assert all(EXACT[mnemonic](*triple) == 0 for triple in triples)  # when rounded twice
    assert execute(mnemonic, triples) == rounded_once(mnemonic, triples)


@pytest.mark.parametrize(
    ("mnemonic", "triple", "expected"),
    [
        ("dfma", (DENORMAL, 2.0**1000, 1.0), bits(1.0)),
        ("dfma", (2.0**1000, -DENORMAL, -DENORMAL), bits(-0.0)),
        ("dfma", (DENORMAL, math.inf, 0.0), DEFAULT_NAN),
        ("dfma", (2.0**1023, 2.0, -(2.0**1023)), bits(2.0**1023)),
        ("dfma", (1 + 2.0**-52, 1.5, -(2.0**-200)), bits(1.5 + 2.0**-52)),  # just under a tie
        ("dfm", (2.0**-1000, 2.0**-30, 0.0), bits(DENORMAL)),
        ("dfnms", (2.0, 3.0, 6.0), bits(-0.0)),
        ("dfnma", (-math.nan, 1.0, 1.0), DEFAULT_NAN),
        ("dfs", (math.inf, math.inf, 0.0), DEFAULT_NAN),
    ],
)
def test_special_values(mnemonic, triple, expected):
    assert execute(mnemonic, [triple, triple]) == [expected, expected]
