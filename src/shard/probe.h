/* probe.h: the op that every shard takes, whatever its tenant, to show that it can commit. */
#pragma once

#include "shard/courier.h"
#include "shard/keys.h"
#include "shard/shard.h"

struct short_key shard_probe_key(uint32_t shard);

/* Set reply_to and done first. It overwrites one key of its own, which no tenant reads. */
void shard_submit_probe(struct shard *shard, struct shard_op *probe);

/* Reads that key from the store, on any node, once a probe has succeeded. It blocks. */
enum rc shard_read_probe(struct shard *shard, struct err *err);

/* Its `submit` takes the shard in place of a tenant. */
extern const struct op_form shard_probe_form;
