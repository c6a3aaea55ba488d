"""Each of the simulator's checks stops a wrong program, and passes the nearest right one."""

import re

import pytest

from spusim.harness import SOURCES, SUCCESS, Reason, run

pytestmark = pytest.mark.cell

BAD_INSTRUCTION = (Reason.ERROR, 0x20)
BAD_CHANNEL = (Reason.ERROR, 0x40)
ALIGNMENT = (Reason.EXCEPTION, 0x08)
SEGMENT = (Reason.EXCEPTION, 0x20)
INVALID_DMA = (Reason.EXCEPTION, 0x800)
STACK_OVERFLOW = (Reason.SIGNAL, 0x3FFE)

ADDRESS = "0x[0-9a-f]{5}"
MISALIGNED = (ALIGNMENT, f"misaligned DMA: .* local {ADDRESS}, host 0x")
EARLY_LOAD = (INVALID_DMA, f"load from {ADDRESS} before its get")
STORE_DURING_PUT = (INVALID_DMA, f"store to {ADDRESS} before its put")
LOCAL_RACE = (INVALID_DMA, "DMA on a local buffer that was not waited for")
HOST_RACE = (INVALID_DMA, "DMA on a host buffer that was not waited for")
STACK = (STACK_OVERFLOW, "stack at 0x[0-9a-f]+ reaches the data")

WRONG = {
    "unknown_opcode": (BAD_INSTRUCTION, "unknown opcode in 0x00800000"),
    "powerxcell_opcode": (BAD_INSTRUCTION, "unknown opcode in 0x78600000"),
    "jump_into_zeros": ((Reason.SIGNAL, 0), "execution of zeros"),
    "unknown_channel_read": (BAD_CHANNEL, "read of unknown channel 28"),
    "unknown_channel_write": (BAD_CHANNEL, "write to unknown channel 29"),
    "unknown_channel_count": (BAD_CHANNEL, "count of unknown channel 5"),
    "misaligned_local": MISALIGNED,
    "misaligned_host": MISALIGNED,
    "misaligned_alike": MISALIGNED,
    "ragged_size": MISALIGNED,
    "small_odd_size": MISALIGNED,
    "small_unnatural": MISALIGNED,
    "small_unequal_offsets": MISALIGNED,
    "oversized": (ALIGNMENT, "oversized DMA: get of 16400 bytes"),
    "large_tag": (INVALID_DMA, "DMA tag above 31"),
    "beyond_local_store": (INVALID_DMA, "DMA beyond the local store"),
    "null_host_address": (SEGMENT, "DMA outside the host's memory"),
    "unknown_command": (INVALID_DMA, "unknown DMA command 0x44"),
    "load_during_get": EARLY_LOAD,
    "store_during_get": (INVALID_DMA, f"store to {ADDRESS} before its get"),
    "store_during_put": STORE_DURING_PUT,
    "jump_during_get": (INVALID_DMA, f"execution of {ADDRESS}, which a get has yet to fill"),
    "load_after_waiting_for_another_tag": EARLY_LOAD,
    "load_after_waiting_for_either_tag": EARLY_LOAD,
    "store_after_waiting_for_one_of_two_puts": STORE_DURING_PUT,
    "get_during_get": LOCAL_RACE,
    "put_during_get": LOCAL_RACE,
    "get_during_put": LOCAL_RACE,
    "get_what_a_put_is_writing": HOST_RACE,
    "put_what_a_get_is_reading": HOST_RACE,
    "exit_during_put": (INVALID_DMA, "exit before a DMA was waited for"),
    "never_waits": (INVALID_DMA, "too many DMAs without a wait"),
    "status_without_request": (BAD_CHANNEL, "wait for a tag status that never comes"),
    "wait_for_any_of_no_tags": (BAD_CHANNEL, "wait for a tag status that never comes"),
    "unknown_wait_mode": (BAD_CHANNEL, "unknown wait mode 3"),
    "store_over_code": (BAD_INSTRUCTION, f"store to {ADDRESS}, which holds code"),
    "get_over_code": (INVALID_DMA, "DMA over code"),
    "endless_recursion": STACK,
    "red_zone_in_the_data": STACK,
    "frame_larger_than_the_local_store": STACK,
}

RIGHT = {
    "largest DMA": "dma GET, buffer, 0, 16384; wait",
    "empty DMA": "dma GET, buffer, 0, 0; lqa $10, buffer; wait",
    "top of the local store": "dma PUT, 0x3fff0, 0, 16; wait",
    "last tag": "dma GET, buffer, 0, 16, 31; ilhu $10, 0x8000; wrch $ch22, $10;"
    "write $ch23, ALL; rdch $10, $ch24",
    "beside a get": "dma GET, buffer+16, 0, 128; stqa $10, buffer; stqa $10, buffer+144; wait",
    "after a get": "dma GET, buffer, 0, 128; wait; lqa $10, buffer; stqa $10, buffer",
    "after a put": "dma PUT, buffer, 0, 128; wait; stqa $10, buffer",
    "load during a put": "dma PUT, buffer, 0, 128; lqa $10, buffer; wait",
    "two puts of one buffer": "dma PUT, buffer, 0, 128; dma PUT, buffer, 128, 128; wait",
    "two gets of one buffer": "dma GET, buffer, 0, 128; dma GET, buffer+128, 0, 128; wait",
    "halves of a quadword": "dma GET, buffer, 0, 8; dma GET, buffer+8, 8, 8; wait",
    "the first of two tags": "dma GET, buffer, 0, 128, 1; dma GET, buffer+128, 0, 16384, 2;"
    "wait 6, ANY; lqa $10, buffer; wait 6",
    "deepest stack": "ila $1, data_end+2000",
}


def wrong_programs():
    return (SOURCES / "programs/wrong.s").read_text()


def test_every_wrong_program_is_run():
    assert re.findall(r"^program (\w+)", wrong_programs(), re.MULTILINE) == list(WRONG)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_program_is_stopped_with_one_line(name, capfd):
    stop, rule = WRONG[name]
    assert run(wrong_programs(), entry=name).stop == stop
    assert re.fullmatch(f"spusim: SPU 0 at {ADDRESS}: {rule}.*\n", capfd.readouterr().err)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_passes_in_silence(name, capfd):
    assert run(RIGHT[name]).stop == SUCCESS
    assert capfd.readouterr().err == ""
