/* placement.c: shows which nodes and stores have the shards, and moves them between stores. */
#include "server/api/areas.h"
#include "shard/keys.h"
#include "store/keeper.h"
#include "store/moves.h"
#include "json/json.h"

#include <inttypes.h>

enum placement_action {
    PLACEMENT_LIST_SHARDS,
    PLACEMENT_LIST_STORES,
    PLACEMENT_LIST_MOVES,
    PLACEMENT_PLAN_BALANCE,
    PLACEMENT_BALANCE,
    PLACEMENT_MOVE,
};

struct placement_request {
    enum placement_action action;
    /* For a move, as the user wrote them. */
    struct slice shards;
    struct slice store;
};

static void write_store(struct buffer *out, const struct layout_store *store)
{
    json_write_separator(out);
    buffer_printf(out, "{\"store\":%" PRIu32 ",\"name\":", store->number);
    json_write_string(out, store->name);
    buffer_printf(out, ",\"home\":%s,\"shards\":%zu,\"nodes\":%zu,\"nodesWithout\":%zu}",
                  store->is_home ? "true" : "false", store->shard_count, store->nodes_with,
                  store->nodes_without);
}

static void write_place(struct buffer *out, const struct shard_place *place)
{
    json_write_separator(out);
    buffer_printf(out, "{\"shard\":%" PRIu32 ",\"holds\":\"%s\",\"store\":%" PRIu32, place->shard,
                  shard_use_name(shard_use_of(place->shard)), place->store);
    if (place->moving_to != 0) {
        buffer_printf(out, ",\"movingTo\":%" PRIu32, place->moving_to);
    }
    buffer_byte(out, '}');
}

static void write_move(void *context, const struct move_report *move)
{
    struct buffer *out = context;
    json_write_separator(out);
    buffer_printf(out,
                  "{\"move\":%" PRIu64 ",\"shards\":[%.*s],\"from\":%" PRIu32 ",\"to\":%" PRIu32
                  ",\"stage\":\"%.*s\",\"over\":%s,\"rows\":%" PRIu64 ",\"expectedRows\":%" PRIu64,
                  move->number, SLICE_ARG(move->shards), move->source, move->target,
                  SLICE_ARG(move->stage), move->is_over ? "true" : "false", move->rows_copied,
                  move->rows_expected);
    if (move->reason.ptr) {
        json_write_name(out, "reason");
        json_write_string(out, move->reason);
    }
    buffer_byte(out, '}');
}

static unsigned kind_of(uint32_t shard)
{
    return shard_use_of(shard);
}

static enum rc plan_balance(void *context, struct layout *layout, struct err *err)
{
    (void)context;
    (void)err;
    layout_balance(layout, kind_of);
    return RC_OK;
}

static enum rc plan_as_told(void *context, struct layout *layout, struct err *err)
{
    const struct placement_request *request = context;
    const struct layout_store *target = NULL;
    TRY(layout_find_store(layout, request->store, &target, err));
    struct slice list = request->shards;
    do {
        uint64_t shard = 0;
        struct shard_place *place = NULL;
        if (!slice_to_u64(slice_cut(&list, ','), &shard) || shard > UINT32_MAX) {
            return err_set(err, RC_INVALID, "name shards by their numbers, as in 2 or 2,3");
        }
        TRY(layout_find_shard(layout, (uint32_t)shard, &place, err));
        place->moving_to = target->number;
    } while (list.len > 0);
    return RC_OK;
}

static enum rc write_layout(struct buffer *out, struct store *store, enum placement_action action,
                            struct layout *layout, struct err *err)
{
    TRY(layout_read(store, layout, err));
    if (action == PLACEMENT_LIST_STORES) {
        for (size_t i = 0; i < layout->store_count; i++) {
            write_store(out, &layout->stores[i]);
        }
        return RC_OK;
    }
    if (action == PLACEMENT_PLAN_BALANCE) {
        layout_balance(layout, kind_of);
    }
    for (size_t i = 0; i < layout->place_count; i++) {
        if (action == PLACEMENT_LIST_SHARDS || layout->places[i].moving_to != 0) {
            write_place(out, &layout->places[i]);
        }
    }
    return RC_OK;
}

static enum rc start_moves(struct buffer *out, struct store *store, struct keeper *keeper,
                           struct placement_request request, struct err *err)
{
    struct move_numbers numbers;
    TRY(moves_request(store, request.action == PLACEMENT_MOVE ? plan_as_told : plan_balance,
                      &request, &numbers, err));
    if (keeper) {
        keeper_wake(keeper);
    }
    return moves_each(store, numbers, write_move, out, err);
}

static enum rc answer_about_stores(struct buffer *out, struct store *store, struct keeper *keeper,
                                   const struct placement_request *request, struct err *err)
{
    buffer_byte(out, '[');
    struct layout layout = {0};
    enum rc rc = RC_OK;
    if (request->action == PLACEMENT_MOVE || request->action == PLACEMENT_BALANCE) {
        rc = start_moves(out, store, keeper, *request, err);
    } else if (request->action == PLACEMENT_LIST_MOVES) {
        rc = moves_each(store, (struct move_numbers){0, INT64_MAX}, write_move, out, err);
    } else {
        rc = write_layout(out, store, request->action, &layout, err);
    }
    arena_free(&layout.arena);
    buffer_byte(out, ']');
    return rc;
}

enum rc answer_placement(struct server *server, struct api_request request, struct err *err)
{
    static const struct {
        llhttp_method_t method;
        const char *resource;
    } routes[] = {
        [PLACEMENT_LIST_SHARDS] = {HTTP_GET, "/shards"},
        [PLACEMENT_LIST_STORES] = {HTTP_GET, "/stores"},
        [PLACEMENT_LIST_MOVES] = {HTTP_GET, "/moves"},
        [PLACEMENT_PLAN_BALANCE] = {HTTP_GET, "/balance"},
        [PLACEMENT_BALANCE] = {HTTP_POST, "/balance"},
        [PLACEMENT_MOVE] = {HTTP_POST, "/moves"},
    };
    struct placement_request wanted = {0};
    while (!api_is(request, routes[wanted.action].method, routes[wanted.action].resource)) {
        if (++wanted.action == COUNT_OF(routes)) {
            return api_refuse_route(request.exchange->request, err);
        }
    }
    TRY(api_parameter(request.exchange, "shards", &wanted.shards, err));
    TRY(api_parameter(request.exchange, "to", &wanted.store, err));
    if (server->options->store_count == 0) {
        return err_set(err, RC_INVALID, "only a server with --store has stores to place shards in");
    }
    return answer_about_stores(&request.exchange->body, server->region.host.store, server->keeper,
                               &wanted, err);
}

enum rc answer_cluster(struct server *server, struct api_request request, struct err *err)
{
    TRY(api_expect_get(request, err));
    if (!server->membership.cluster) {
        return err_set(err, RC_INVALID,
                       "this server is on the embedded engine, and not in a cluster");
    }
    cluster_write_leases(server->membership.cluster, &request.exchange->body);
    return RC_OK;
}
