#include "pairing/frames.h"

void outlet_send_to_be_stored(struct pair_outlet *outlet)
{
    outlet->unstored_bytes += outlet->framer.frame.len;
    frame_send(&outlet->framer);
}

void outlet_tell_stored(struct pair_outlet *outlet, struct slice frame)
{
    put_varint(frame_begin(&outlet->framer, FRAME_STORED), frame.len);
    frame_send(&outlet->framer);
}

void outlet_hear_stored(struct pair_outlet *outlet, struct reader *frame)
{
    outlet->unstored_bytes -= min_u64(take_varint(frame), outlet->unstored_bytes);
}

enum rc frame_check(const struct courier *frame, struct err *err)
{
    return frame->in.failed ? err_set(err, RC_INVALID, "a frame is malformed or out of place")
                            : RC_OK;
}

void carry_subscription(struct courier *courier, struct subscription *subscription)
{
    CARRY(courier, subscription->wants_copy);
    CARRY(courier, subscription->cursor.position);
    CARRY(courier, subscription->cursor.arrivals);
    carry_partition_list(courier, &subscription->partitions);
    carry_slice(courier, &subscription->marks);
}

void carry_round(struct courier *courier, struct round *round)
{
    CARRY(courier, round->began_ms);
    CARRY(courier, round->is_complete);
    CARRY(courier, round->is_last);
    CARRY(courier, round->lag_ms);
    carry_progress(courier, &round->progress);
}

void note_parting(const struct side *side, struct pair_terms terms)
{
    struct err silence_tells_too;
    side_act(side, &(struct pair_op){.action = PAIR_NOTE, .terms = terms}, &silence_tells_too);
}
