/* The channels, through which a program reaches its DMA queue and its mailboxes. */
#include <stddef.h>

#include "spu.h"

enum {
    READ_TAG_MASK = 12,
    LOCAL_ADDRESS = 16,
    HOST_ADDRESS_HIGH = 17,
    HOST_ADDRESS_LOW = 18,
    TRANSFER_SIZE = 19,
    TRANSFER_TAG = 20,
    COMMAND = 21,
    WRITE_TAG_MASK = 22,
    TAG_UPDATE = 23,
    TAG_STATUS = 24,
    OUT_MAILBOX = 28,
    IN_MAILBOX = 29
};

static uint32_t receive_or_fail(spu_state *spu) {
    const uint32_t word = receive_from_host(spu);
    const stop_cause *fault = spu->fault;
    spu->fault = NULL;
    if (fault && session_is_newest(spu->number)) stop_spu(spu, *fault);
    return word;
}

static uint32_t read_channel(spu_state *spu, uint32_t channel) {
    switch (channel) {
    case READ_TAG_MASK: return spu->mfc.tag_mask;
    case TAG_STATUS: return read_tag_status(spu);
    case IN_MAILBOX: return receive_or_fail(spu);
    default: violation(spu, BAD_CHANNEL, "read of unknown channel %u", channel);
    }
}

static void write_channel(spu_state *spu, uint32_t channel, uint32_t word) {
    transfer *next = &spu->mfc.next;
    switch (channel) {
    case LOCAL_ADDRESS: next->local = word; break;
    case HOST_ADDRESS_HIGH: next->host = (uint64_t)word << 32 | (uint32_t)next->host; break;
    case HOST_ADDRESS_LOW: next->host = next->host >> 32 << 32 | word; break;
    case TRANSFER_SIZE: next->size = word; break;
    case TRANSFER_TAG: next->tag = word; break;
    case COMMAND: enqueue_transfer(spu, word); break;
    case WRITE_TAG_MASK: spu->mfc.tag_mask = word; break;
    case TAG_UPDATE: request_tag_status(spu, word); break;
    case OUT_MAILBOX: send_to_host(spu, word); break;
    default: violation(spu, BAD_CHANNEL, "write to unknown channel %u", channel);
    }
}

/* How many reads or writes would not stall. */
static uint32_t count_channel(spu_state *spu, uint32_t channel) {
    switch (channel) {
    case COMMAND: return free_queue_slots(spu);
    case TAG_UPDATE: return 1;
    case TAG_STATUS: return tag_status_is_ready(spu);
    case OUT_MAILBOX: return outbound_room(&spu->mail);
    case IN_MAILBOX: return inbound_words(&spu->mail);
    default: violation(spu, BAD_CHANNEL, "count of unknown channel %u", channel);
    }
}

void execute_channel_instruction(spu_state *spu, const instruction *in) {
    const uint32_t channel = bit_field(in->word, 7, 7);
    if (in->operation == OP_WRCH) {
        write_channel(spu, channel, scalar_of(&in->c->value));
        return;
    }
    in->t->value = from_scalar(in->operation == OP_RDCH ? read_channel(spu, channel)
                                                        : count_channel(spu, channel));
    in->t->ready = spu->clock + in->latency; /* counted from the end of any stall */
}
