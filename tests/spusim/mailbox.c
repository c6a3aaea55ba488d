#include <time.h>

#include "spu.h"

enum { NAP_NANOSECONDS = 1000000, NANOSECONDS_PER_SECOND = 1000000000 };

void open_mailboxes(mailboxes *mail) {
    pthread_mutex_init(&mail->lock, NULL);
    pthread_cond_init(&mail->changed, NULL);
}

void close_mailboxes(mailboxes *mail) {
    pthread_cond_destroy(&mail->changed);
    pthread_mutex_destroy(&mail->lock);
}

static void idle_until(spu_state *spu, uint64_t cycle) {
    if (cycle <= spu->clock) return;
    spu->counters.idle_cycles += cycle - spu->clock;
    spu->clock = cycle;
}

uint32_t receive_from_host(spu_state *spu) {
    mailboxes *mail = &spu->mail;
    pthread_mutex_lock(&mail->lock);
    while (mail->inbound_count == 0) pthread_cond_wait(&mail->changed, &mail->lock);
    const inbound_message message = mail->inbound[mail->inbound_first];
    mail->inbound_first = (mail->inbound_first + 1) % INBOUND_DEPTH;
    mail->inbound_count--;
    pthread_cond_broadcast(&mail->changed);
    pthread_mutex_unlock(&mail->lock);

    idle_until(spu, message.arrival);
    spu->mfc.bus_sharers = message.live_contexts;
    return message.word;
}

void send_to_host(spu_state *spu, uint32_t word) {
    mailboxes *mail = &spu->mail;
    pthread_mutex_lock(&mail->lock);
    while (mail->outbound_is_full) pthread_cond_wait(&mail->changed, &mail->lock);
    idle_until(spu, mail->outbound_free_at);
    mail->outbound_is_full = true;
    mail->outbound_word = word;
    mail->outbound_written_at = spu->clock;
    mail->outbound_free_at = spu->clock + MAILBOX_LATENCY;
    pthread_cond_broadcast(&mail->changed);
    pthread_mutex_unlock(&mail->lock);
}

uint32_t inbound_words(mailboxes *mail) {
    pthread_mutex_lock(&mail->lock);
    const uint32_t count = mail->inbound_count;
    pthread_mutex_unlock(&mail->lock);
    return count;
}

uint32_t outbound_room(mailboxes *mail) {
    pthread_mutex_lock(&mail->lock);
    const uint32_t room = !mail->outbound_is_full;
    pthread_mutex_unlock(&mail->lock);
    return room;
}

bool send_to_spu(mailboxes *mail, uint32_t word, bool may_block) {
    pthread_mutex_lock(&mail->lock);
    while (may_block && mail->inbound_count == INBOUND_DEPTH)
        pthread_cond_wait(&mail->changed, &mail->lock);
    const bool has_room = mail->inbound_count < INBOUND_DEPTH;
    if (has_room) {
        mail->inbound[(mail->inbound_first + mail->inbound_count++) % INBOUND_DEPTH] =
            (inbound_message){word, session_clock() + MAILBOX_LATENCY, session_live_contexts()};
        pthread_cond_broadcast(&mail->changed);
    }
    pthread_mutex_unlock(&mail->lock);
    return has_room;
}

/* A host that polls would otherwise take a processor from the SPUs that it is waiting for. */
static void nap(mailboxes *mail) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += NAP_NANOSECONDS;
    end.tv_sec += end.tv_nsec / NANOSECONDS_PER_SECOND;
    end.tv_nsec %= NANOSECONDS_PER_SECOND;
    pthread_cond_timedwait(&mail->changed, &mail->lock, &end);
}

bool receive_from_spu(mailboxes *mail, uint32_t *word) {
    pthread_mutex_lock(&mail->lock);
    if (!mail->outbound_is_full) nap(mail);
    const bool has_word = mail->outbound_is_full;
    if (has_word) {
        *word = mail->outbound_word;
        mail->outbound_is_full = false;
        session_advance_to(mail->outbound_written_at);
        pthread_cond_broadcast(&mail->changed);
    }
    pthread_mutex_unlock(&mail->lock);
    return has_word;
}
