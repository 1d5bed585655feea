#include "cluster/frames.h"

#include "shard/courier.h"

#include <inttypes.h>

enum rc frame_read_hello(struct reader frame, uint64_t *node, struct err *err)
{
    uint64_t version = take_varint(&frame);
    *node = take_varint(&frame);
    if (version != COURIER_VERSION) {
        return err_set(err, RC_UNSUPPORTED,
                       "it speaks version %" PRIu64
                       " of the protocol between nodes, and this one %d",
                       version, COURIER_VERSION);
    }
    return RC_OK;
}
