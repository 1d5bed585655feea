#include "support/mail.h"

struct receive_op received;

enum rc send_messages(uint64_t entity, const struct slice *messages, size_t count)
{
    struct send_op send = {.entity = entity, .messages = messages, .count = count};
    return PERFORM(broker_send, &send, change.op);
}

enum rc send_letter(uint64_t entity, struct letter letter)
{
    return send_copies(entity, letter, 1);
}

enum rc send_copies(uint64_t entity, struct letter letter, size_t count)
{
    struct slice message = letter_write(&space.arena, letter);
    struct slice *messages = arena_alloc(&space.arena, count * sizeof *messages);
    for (size_t i = 0; i < count; i++) {
        messages[i] = message;
    }
    return send_messages(entity, messages, count);
}

void send_letters(uint64_t entity, const char *characters)
{
    size_t count = strlen(characters);
    struct slice *messages = arena_alloc(&space.arena, count * sizeof *messages);
    for (size_t i = 0; i < count; i++) {
        messages[i] = letter_write(&space.arena, (struct letter){slice_of(&characters[i], 1)});
    }
    assert_ok(send_messages(entity, messages, count));
}

static void move_to_namespace(struct deliveries *deliveries)
{
    struct delivery *items = arena_alloc(&space.arena, deliveries->count * sizeof *items);
    for (size_t i = 0; i < deliveries->count; i++) {
        items[i] = deliveries->items[i];
        struct entry *entry = &items[i].entry;
        struct slice *texts[] = {&items[i].message, &entry->edits, &entry->session,
                                 &entry->dead_letter_source};
        for (size_t text = 0; text < COUNT_OF(texts); text++) {
            if (texts[text]->ptr) {
                *texts[text] = arena_copy(&space.arena, *texts[text]);
            }
        }
    }
    deliveries->items = items;
    arena_free(&deliveries->arena);
}

struct slice letters_of(struct receive_op *receive)
{
    assert_ok(rig_outcome(space.rig, &receive->waiting.op));
    move_to_namespace(&receive->deliveries);
    struct buffer texts = {0};
    for (size_t i = 0; i < receive->deliveries.count; i++) {
        buffer_append(&texts, letter_text(receive->deliveries.items[i].message));
    }
    struct slice joined = arena_copy(&space.arena, buffer_slice(&texts));
    buffer_free(&texts);
    return joined;
}

static struct slice receive_as(struct receive_op request)
{
    received = request;
    SUBMIT(broker_receive, &received, waiting.op);
    return letters_of(&received);
}

struct slice receive_up_to(struct source source, size_t max_count, size_t max_bytes)
{
    return receive_as((struct receive_op){
        .waiting.source = source, .max_count = max_count, .max_bytes = max_bytes});
}

struct slice receive_all(struct source source)
{
    return receive_up_to(source, SIZE_MAX, SIZE_MAX);
}

struct slice take_up_to(struct source source, size_t max_count)
{
    return receive_as((struct receive_op){
        .waiting.source = source, .deletes = true, .max_count = max_count, .max_bytes = SIZE_MAX});
}

void start_waiting(struct receive_op *receive, struct source source, size_t max_count)
{
    *receive = (struct receive_op){
        .waiting = {.source = source, .wait = true}, .max_count = max_count, .max_bytes = MIB};
    SUBMIT(broker_receive, receive, waiting.op);
    rig_run(space.rig);
    assert_false(rig_is_answered(&receive->waiting.op));
}

static const struct delivery *received_delivery(size_t index)
{
    assert_true(index < received.deliveries.count);
    return &received.deliveries.items[index];
}

const struct entry *received_entry(size_t index)
{
    return &received_delivery(index)->entry;
}

struct slice received_property(size_t index, const char *name)
{
    const struct delivery *delivery = received_delivery(index);
    return letter_property(&space.arena, delivery->message, delivery->entry.edits, name);
}

enum rc settle(size_t index, enum settlement action)
{
    struct settle_op request = {
        .source = received.waiting.source,
        .action = action,
        .tokens = &received_delivery(index)->token,
        .count = 1,
    };
    return PERFORM(broker_settle, &request, change.op);
}

void start_putting_back(const struct receive_op *receive, size_t index)
{
    assert_true(index < receive->deliveries.count);
    struct put_back_op *put_back = ARENA_NEW(&space.arena, struct put_back_op);
    put_back->entity = receive->waiting.source.entity;
    put_back->deliveries = &receive->deliveries.items[index];
    put_back->count = 1;
    SUBMIT(broker_put_back, put_back, op);
}

struct source accept_session(uint64_t entity, const char *id)
{
    struct accept_op accept = {.waiting.source = {entity}, .session = slice_from(id)};
    assert_ok(PERFORM(broker_accept_session, &accept, waiting.op));
    arena_free(&accept.arena);
    return (struct source){entity, SUBQUEUE_ACTIVE, accept.session_lock};
}
