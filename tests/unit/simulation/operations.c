#include "documents/read.h"
#include "documents/writer.h"
#include "simulation/clients.h"
#include "simulation/witness.h"
#include "support/check.h"

enum {
    MAX_OPERATIONS = 3,
    RANKS = 4,
    UNIQUE_VALUES = 3,
    /* Two of these fill one part of a copy. */
    PADDING_SIZE = 260 * 1024
};

struct step {
    struct key *key;
    struct item_operation operation;
    struct sighting before;
    int write; /* What the model calls it, once it has been made. */
};

struct request {
    struct item_write write;
    enum rc (*apply)(struct shard_op *op, struct turn *turn); /* The product's. */
    struct region *region;
    struct session *session; /* May be NULL. */
    struct resource *container;
    int serial;
    struct step steps[MAX_OPERATIONS];
    struct item_operation *operations[MAX_OPERATIONS];
    struct arena arena;
};

/* NULL if the region does not have the container. */
static struct request *request_new(struct region *region, const struct container *container)
{
    struct resource *resource = container_in(region, container);
    if (!resource) {
        return NULL;
    }
    struct request *request = NEW(struct request);
    request->region = region;
    request->session = any_session();
    request->container = resource;
    request->serial = ++world.last_serial;
    return request;
}

static void request_free(struct request *request)
{
    resource_release(request->container);
    arena_free(&request->write.arena);
    arena_free(&request->arena);
    free(request);
}

static bool is_of_pair(const struct key *key)
{
    return key - key->container->keys >= SHARED_KEYS;
}

/* The two of a pair rank alike, and neither clashes nor expires. */
static void put_item(struct buffer *out, const struct key *key, int serial)
{
    static const int ttls[] = {TTL_NEVER, 2, 3600};
    size_t rank = is_of_pair(key) ? 0 : any_below(RANKS);
    size_t unique = is_of_pair(key) ? key->index : any_below(UNIQUE_VALUES);
    buffer_printf(out, "{\"id\":\"%s\",\"pk\":\"%s\",\"serial\":%d,\"rank\":%zu,\"unique\":%zu",
                  key->id, key->partition, serial, rank, unique);
    if (is_of_pair(key) || one_in(2)) {
        buffer_printf(out, ",\"ttl\":%d", is_of_pair(key) ? TTL_NEVER : ANY_OF(ttls));
    }
    bool is_early = key->container->index == 0 && key->write_count < 2;
    if (world.dooms_copy || (world.has_large_items && is_early)) {
        buffer_text(out, ",\"padding\":\"");
        memset(buffer_reserve(out, PADDING_SIZE), 'x', PADDING_SIZE);
        out->len += PADDING_SIZE;
        buffer_byte(out, '"');
    }
    buffer_byte(out, '}');
}

static void put_patch(struct buffer *out, int serial)
{
    buffer_printf(out,
                  "{\"operations\":[{\"op\":\"set\",\"path\":\"/serial\",\"value\":%d},"
                  "{\"op\":\"set\",\"path\":\"/rank\",\"value\":%zu}]}",
                  serial, any_below(RANKS));
}

static void add_step(struct request *request, struct key *key, enum item_action action)
{
    struct arena *arena = &request->arena;
    struct partition *partition = ARENA_NEW(arena, struct partition);
    struct json *body = NULL;
    *partition = key_partition(key, request->container);
    if (action != ITEM_DELETE && action != ITEM_READ) {
        struct buffer text = {0};
        if (action == ITEM_PATCH) {
            put_patch(&text, request->serial);
        } else {
            put_item(&text, key, request->serial);
        }
        body = ARENA_NEW(arena, struct json);
        assert_ok(json_parse(buffer_slice(&text), arena, body, &test_err));
        buffer_free(&text);
    }
    struct step *step = &request->steps[request->write.count];
    *step = (struct step){.key = key, .write = ABSENT};
    item_operation_prepare(request->container,
                           &(struct item_request){action, partition, slice_from(key->id), body},
                           arena, &step->operation);
    require(step->operation.state == OPERATION_NOT_DONE, "%s", step->operation.err.text);
    request->operations[request->write.count++] = &step->operation;
}

static int number_in(const struct json *item, const char *name)
{
    const struct json *value = json_get(item, slice_from(name));
    return value->type == JSON_NUMBER ? (int)value->number : 0;
}

/* An ETag is made of the range's number and this name. */
static void check_name_is_new(const struct key *key, struct version_name name)
{
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *other = &key->container->keys[i];
        require(other->range != key->range || model_find(other, name) == ABSENT,
                "c%zu/%s gets an ETag that has been given out before", key->container->index,
                key->id);
    }
}

static void record_write(const struct request *request, struct step *step)
{
    const struct region *region = request->region;
    const struct version *version = &step->operation.version;
    struct key *key = step->key;
    const struct json *item = &step->operation.draft.tree;
    check_name_is_new(key, version->name);
    for (const struct step *earlier = request->steps; earlier < step; earlier++) {
        if (earlier->key == key) {
            step->before.known |= only(earlier->write);
            step->before.shown = earlier->write;
        }
    }
    require(key->write_count < MAX_WRITES_PER_KEY, "the model has no room for more writes");
    step->write = key->write_count++;
    struct write *write = &key->writes[step->write];
    *write = (struct write){
        .name = version->name,
        .created = version->created,
        .written_ms = version->written_ms,
        .deletes = step->operation.action == ITEM_DELETE,
        .serial = request->serial,
        .rank = number_in(item, "rank"),
        .unique_value = number_in(item, "unique"),
        .ttl = number_in(item, "ttl"),
        .region = region->index,
        .knew = step->before.known,
        .replaced = step->before.shown,
    };
    key_note_write(key, step->write);
    trace("r%u makes write %d of c%zu/%s over %d, knowing %#llx: %s, rank %d, unique %d, ttl %d, "
          "name %x:%llu, time %llu",
          region->index, step->write, key->container->index, key->id, write->replaced,
          (unsigned long long)write->knew, write->deletes ? "deletion" : "item", write->rank,
          write->unique_value, write->ttl, write->name.origin,
          (unsigned long long)write->name.number, (unsigned long long)write->written_ms);
}

/* Stands in for the op's own function, since only in the turn can it see what a write replaces. */
static enum rc apply_witnessed(struct shard_op *op, struct turn *turn)
{
    struct request *request = CONTAINER_OF(op, struct request, write.op);
    struct range *range = request->write.range;
    TRY(range_open(range, request->container, turn, &op->err));
    for (size_t i = 0; i < request->write.count; i++) {
        struct step *step = &request->steps[i];
        step->before = witness_turn(request->region, step->key, range, turn);
    }
    enum rc rc = request->apply(op, turn);
    for (size_t i = 0; i < request->write.count; i++) {
        struct step *step = &request->steps[i];
        if (step->operation.state == OPERATION_DONE && step->operation.action != ITEM_READ) {
            record_write(request, step);
        }
    }
    return rc;
}

static void take_read(struct session *session, const struct region *region, const struct key *key,
                      write_set known, enum rc rc, const struct version *version)
{
    require(rc == RC_OK || rc == RC_NOT_FOUND || rc == RC_UNAVAILABLE, "a read fails with %d", rc);
    if (rc != RC_UNAVAILABLE) {
        tallies[TALLY_READS]++;
        check_shown(session, region, key, known,
                    rc == RC_OK ? identify_version(key, version) : ABSENT);
    }
}

static void take_answer(struct request *request, const struct step *step)
{
    const struct item_operation *operation = &step->operation;
    struct key *key = step->key;
    if (operation->action == ITEM_READ) {
        take_read(request->session, request->region, key, step->before.known, operation->err.code,
                  &operation->version);
    } else if (step->write != ABSENT) {
        require(request->region->has.of[key->index] & only(step->write) ||
                    key->container->may_be_deleted,
                "write %d of c%zu/%s is acknowledged and not stored", step->write,
                key->container->index, key->id);
        tallies[TALLY_WRITES]++;
        key->acknowledged |= only(step->write);
        if (request->session) {
            request->session->seen.of[key->index] |= only(step->write);
        }
    }
}

static void on_answered(struct shard_op *op)
{
    struct request *request = CONTAINER_OF(op, struct request, write.op);
    const struct step *first = request->steps;
    for (size_t i = 0; op->err.code == RC_OK && i < request->write.count; i++) {
        take_answer(request, &request->steps[i]);
    }
    if (op->err.code == RC_OK) {
        tallies[TALLY_BATCHES] += request->write.count > 1 && first->write != ABSENT;
    } else if (request->region->has.of[first->key->index] & only(first->write)) {
        tallies[TALLY_UNCERTAIN_WRITES]++;
    }
    if (request->session) {
        session_take_marks(request->session, first->key->container, request->write.range);
        request->session->is_busy = false;
    }
    request_free(request);
}

static void submit(struct request *request)
{
    struct item_write *write = &request->write;
    write->op = (struct shard_op){.reply_to = runtime_executor(), .done = on_answered};
    write->container = request->container;
    write->range = request->operations[0]->address.range;
    write->mode = WRITE_ALL_OR_NOTHING;
    write->operations = request->operations;
    if (request->session) {
        request->session->is_busy = true;
    }
    item_write_submit(write);
    request->apply = write->op.apply;
    write->op.apply = apply_witnessed;
}

/* Some is left for the writes that are under way. */
static bool has_room(const struct key *key)
{
    return key->write_count < MAX_WRITES_PER_KEY * 3 / 4;
}

static enum item_action any_action(void)
{
    static const enum item_action actions[] = {ITEM_CREATE, ITEM_UPSERT, ITEM_UPSERT,
                                               ITEM_UPSERT, ITEM_UPSERT, ITEM_REPLACE,
                                               ITEM_PATCH,  ITEM_DELETE, ITEM_DELETE};
    return ANY_OF(actions);
}

void client_write(struct region *region, struct key *key)
{
    client_do(region, key, any_action());
}

void client_do(struct region *region, struct key *key, enum item_action action)
{
    struct request *request = has_room(key) ? request_new(region, key->container) : NULL;
    if (request) {
        add_step(request, key, action);
        submit(request);
    }
}

void client_write_batch(struct region *region, struct container *container)
{
    size_t first = any_below(MAX_OPERATIONS);
    size_t stride = one_in(6) ? 0 : 1; /* With 0, it writes one item again and again. */
    size_t count = 2 + any_below(MAX_OPERATIONS - 1);
    for (size_t i = 0; i < MAX_OPERATIONS; i++) {
        if (!has_room(&container->keys[i])) {
            return;
        }
    }
    struct request *request = request_new(region, container);
    for (size_t i = 0; request && i < count; i++) {
        add_step(request, &container->keys[(first + i * stride) % MAX_OPERATIONS],
                 one_in(2) ? ITEM_UPSERT : any_action());
    }
    if (request) {
        submit(request);
    }
}

void client_write_pair(struct container *container)
{
    struct region *region = &world.regions[container->pair_writer];
    struct key *pair = &container->keys[SHARED_KEYS];
    struct request *request =
        region_serves(region) && has_room(pair) ? request_new(region, container) : NULL;
    if (request) {
        enum item_action action = one_in(5) ? ITEM_DELETE : ITEM_UPSERT;
        add_step(request, &pair[0], action);
        add_step(request, &pair[1], action);
        submit(request);
    }
}

/* Returns RC_UNAVAILABLE if only the shard can tell. */
static enum rc read_directly(struct request *request, const struct key *key)
{
    struct item_address address = key_address(key, request->container, &request->arena);
    struct session *session = request->session;
    if (session && !session_may_read(session, key->container, request->container, address.range)) {
        return RC_TIMEOUT;
    }
    const struct region *region = request->region;
    struct version version;
    struct err err;
    if (one_in(2) ||
        !item_read_cached(region->documents, address, &request->arena, &version, &err)) {
        err.code = item_read(region->documents, address, &request->arena, &version, &err);
    }
    take_read(session, region, key, region->has.of[key->index], err.code, &version);
    if (session) {
        session_take_marks(session, key->container, address.range);
    }
    return err.code;
}

void client_read(struct region *region, struct key *key)
{
    struct request *request = request_new(region, key->container);
    if (request && read_directly(request, key) == RC_UNAVAILABLE) {
        add_step(request, key, ITEM_READ);
        submit(request);
    } else if (request) {
        request_free(request);
    }
}

void client_read_during_commit(struct region *region)
{
    if (world.container_count == 0 || !region_serves(region)) {
        return;
    }
    struct container *container = any_container();
    struct request *request = request_new(region, container);
    for (size_t i = 0; request && i < SHARED_KEYS; i++) {
        tallies[TALLY_READS_DURING_COMMITS] += read_directly(request, &container->keys[i]) == RC_OK;
    }
    if (request) {
        request_free(request);
    }
}
