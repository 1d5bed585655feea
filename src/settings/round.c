#include "settings/round.h"

struct entry {
    struct list_node in_round;
    struct shard_op *op;
    struct arena *results;
    const struct node *source;
};

void round_init(struct round *round)
{
    *round = (struct round){0};
    inbox_init(&round->inbox);
}

static void note_answered(struct shard_op *op)
{
    CONTAINER_OF(op->reply_to, struct round, inbox.executor)->unanswered--;
}

void round_add(struct round *round, struct shard_op *op, struct arena *results,
               const struct node *source)
{
    struct entry *entry = ARENA_NEW(&round->arena, struct entry);
    *entry = (struct entry){.op = op, .results = results, .source = source};
    list_append(&round->entries, &entry->in_round);
    op->reply_to = &round->inbox.executor;
    op->done = note_answered;
    round->unanswered++;
}

enum rc round_wait(struct round *round, enum rc tolerated, struct err *err)
{
    while (round->unanswered > 0) {
        inbox_run(&round->inbox);
    }
    LIST_EACH (node, &round->entries) {
        const struct entry *entry = CONTAINER_OF(node, struct entry, in_round);
        if (entry->op->err.code != RC_OK && entry->op->err.code != tolerated) {
            *err = entry->op->err;
            return node_blame(entry->source, err);
        }
    }
    return RC_OK;
}

enum rc round_finish(struct round *round, enum rc outcome, struct err *err)
{
    struct err later;
    enum rc rc = round_wait(round, RC_OK, outcome == RC_OK ? err : &later);
    return outcome == RC_OK ? rc : outcome;
}

void round_free(struct round *round)
{
    LIST_EACH (node, &round->entries) {
        struct arena *results = CONTAINER_OF(node, struct entry, in_round)->results;
        if (results) {
            arena_free(results);
        }
    }
    inbox_destroy(&round->inbox);
    arena_free(&round->arena);
}
