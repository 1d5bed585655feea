/* holdfast.h: a client for documents, queues and event streams, and a processor that gives each
 * message its effect once. It speaks the protocols of Cosmos DB, Service Bus, Event Hubs and Blob
 * storage. docs/library.md is its manual.
 *
 * - Calls block. One that can fail returns a code, and fills in `error` unless that is HF_OK.
 * - Text is UTF-8 and ends in a NUL. Items are JSON text, so any JSON library will do.
 * - Zero a struct and set what you need. What a call is given is copied or used before it returns,
 *   except that a handle must outlive those that were opened from it.
 * - Handles, options, `out` and `error` must not be NULL, unless a comment allows it.
 * - Any threads may share a handle, unless its comment says otherwise. None survives fork().
 * - Functions that close or free accept NULL. Running out of memory ends the process. */
#ifndef HOLDFAST_H
#define HOLDFAST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

enum hf_code {
    HF_OK,
    HF_INVALID, /* It is malformed, or asks for what the server does not have. */
    HF_DENIED,  /* The key is wrong, or lacks the right. */
    HF_NOT_FOUND,
    HF_EXISTS,
    HF_CHANGED,  /* The item no longer has that ETag. */
    HF_REPEATED, /* That $inbox has had its effect, perhaps by this call's own first try. */
    HF_TOO_BIG,
    HF_LOCK_LOST,   /* The message, session or partition may be another receiver's now. */
    HF_THROTTLED,   /* For as long as the call was willing to wait. Nothing was changed. */
    HF_UNAVAILABLE, /* Likewise. An entity that is full or disabled counts as this. */
    HF_UNCERTAIN,   /* The write or send may or may not have happened. */
    HF_FAILED,      /* For a handler's own failures. */
};

enum {
    HF_ERROR_SIZE = 512
};

struct hf_error {
    enum hf_code code;
    char message[HF_ERROR_SIZE];
};

/* "not found" for HF_NOT_FOUND. */
const char *hf_code_name(enum hf_code code);

/* Fills in the error and returns the code. */
enum hf_code hf_fail(struct hf_error *error, enum hf_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Replaces the printing, on standard error, of trouble that no call returns: a region that is
 * passed over, a retry, a dead letter. Set it before anything is opened. Any thread may call
 * the hook. */
void hf_on_warning(void (*hook)(void *context, const char *message), void *context);

/* Values: partition keys, queries' parameters and messages' properties */

enum hf_type {
    HF_ABSENT,
    HF_NULL,
    HF_BOOLEAN,
    HF_INTEGER,
    HF_NUMBER,
    HF_STRING,
    HF_JSON, /* Not for properties. A hierarchical partition key is a JSON array. */
};

struct hf_value {
    enum hf_type type;
    bool boolean;
    int64_t integer;
    double number;
    const char *text; /* Of HF_STRING and HF_JSON. Borrowed. */
};

struct hf_value hf_null(void);
struct hf_value hf_boolean(bool value);
struct hf_value hf_integer(int64_t value);
struct hf_value hf_number(double value);
struct hf_value hf_string(const char *text);
struct hf_value hf_json(const char *text);

struct hf_pair {
    const char *name;
    struct hf_value value;
};

/* How to reach a server. Failures that may pass are retried, with pauses that grow and vary. */
struct hf_transport {
    const char *ca_file;  /* The authorities to trust; the system's by default. */
    uint32_t patience_ms; /* How long a call retries, once it has tried each region; 30 s. */
    uint32_t timeout_ms;  /* How long to wait for an answer; 15 s, or 60 s for a query. */
};

/* Documents */

struct hf_account;
struct hf_container;

struct hf_account_options {
    const char *endpoint; /* A URL; or several, with commas, so as to start while one is down. */
    const char *key;
    /* Names, with commas. Calls go to the first of these that is up, then to `endpoint`, and then
     * to the account's other regions. */
    const char *preferred_regions;
    bool stays_at_endpoint; /* Never use another region. */
    bool is_eventual;       /* Keep no session: reads never wait, and may go back in time. */
    struct hf_transport transport;
};

enum hf_code hf_account_open(const struct hf_account_options *options, struct hf_account **out,
                             struct hf_error *error);
void hf_account_close(struct hf_account *account);

enum hf_code hf_database_create(struct hf_account *account, const char *name,
                                struct hf_error *error);
enum hf_code hf_database_delete(struct hf_account *account, const char *name,
                                struct hf_error *error);

/* `definition` is such as {"id": "items", "partitionKey": {"paths": ["/id"], "version": 2}}. */
enum hf_code hf_container_create(struct hf_account *account, const char *database,
                                 const char *definition, struct hf_error *error);

/* The handle is a session: it reads its own writes and never goes back, in whichever region. */
enum hf_code hf_container_open(struct hf_account *account, const char *database, const char *name,
                               struct hf_container **out, struct hf_error *error);
void hf_container_close(struct hf_container *container);

/* Such as "/id". NULL past the last level of its partition key. */
const char *hf_container_key_path(const struct hf_container *container, size_t level);

/* All that the session has seen, for hf_session_resume in another process. Release with free(). */
char *hf_session_token(struct hf_container *container);
enum hf_code hf_session_resume(struct hf_container *container, const char *token,
                               struct hf_error *error);

/* Both are NULL after a failure or a delete. */
struct hf_item {
    char *json;
    char *etag;
};

void hf_item_free(struct hf_item *item);

/* In these, `out` is NULL if the item is not wanted, and `etag` is NULL for any version. A key that
 * is HF_ABSENT is that of the items which lack the property. */
enum hf_code hf_read(struct hf_container *container, struct hf_value key, const char *id,
                     struct hf_item *out, struct hf_error *error);
enum hf_code hf_create(struct hf_container *container, const char *json, struct hf_item *out,
                       struct hf_error *error);
enum hf_code hf_upsert(struct hf_container *container, const char *json, struct hf_item *out,
                       struct hf_error *error);
enum hf_code hf_replace(struct hf_container *container, const char *json, const char *etag,
                        struct hf_item *out, struct hf_error *error);
enum hf_code hf_delete(struct hf_container *container, struct hf_value key, const char *id,
                       const char *etag, struct hf_error *error);

/* `changes` is such as [{"op": "incr", "path": "/stock", "value": -1}]. */
enum hf_code hf_patch(struct hf_container *container, struct hf_value key, const char *id,
                      const char *changes, const char *etag, struct hf_item *out,
                      struct hf_error *error);

enum hf_verb {
    HF_READ,
    HF_CREATE,
    HF_UPSERT,
    HF_REPLACE,
    HF_PATCH,
    HF_DELETE,
};

struct hf_operation {
    enum hf_verb verb;
    const char *id;   /* To read, patch or delete. */
    const char *json; /* The item, or a patch's changes. */
    const char *etag;
};

/* Does all of up to 100 operations, or none; the error is then that of the one which failed.
 * `results` is NULL, or has room for `count`. */
enum hf_code hf_batch(struct hf_container *container, struct hf_value key,
                      const struct hf_operation *operations, size_t count, struct hf_item *results,
                      struct hf_error *error);

/* One thread uses a query at a time. */
struct hf_query;

struct hf_query_options {
    const char *sql;
    const struct hf_pair *parameters; /* Their names begin with "@". */
    size_t parameter_count;
    struct hf_value key;      /* HF_ABSENT for all partitions. */
    uint32_t page_size;       /* 1,000 by default. */
    const char *continuation; /* To go on from where another query stopped. */
};

enum hf_code hf_query_open(struct hf_container *container, const struct hf_query_options *options,
                           struct hf_query **out, struct hf_error *error);

/* Gives a row's JSON, which lasts until the next call; or NULL after the last. After a failure,
 * calling again goes on from the same place. */
enum hf_code hf_query_next(struct hf_query *query, const char **row, struct hf_error *error);

/* Where the rest begins, if the last row given ended a page and more may follow; otherwise NULL. */
const char *hf_query_continuation(const struct hf_query *query);

void hf_query_close(struct hf_query *query);

/* Messages and events */

struct hf_namespace;

/* Nothing is connected until it is needed. `transport` may be NULL. */
enum hf_code hf_namespace_open(const char *connection_string, const struct hf_transport *transport,
                               struct hf_namespace **out, struct hf_error *error);
void hf_namespace_close(struct hf_namespace *space);

struct hf_bytes {
    const char *data; /* In a message that was received, a NUL follows the last byte. */
    size_t size;
};

struct hf_bytes hf_text(const char *text);

/* Text that a message lacks is NULL. Times are milliseconds since 1970. */
struct hf_message {
    const char *id; /* One is made up if it is sent without. */
    struct hf_bytes body;
    const char *content_type;
    const char *subject;
    const char *correlation_id;
    const char *reply_to;
    const char *session_id;
    const char *partition_key;
    const struct hf_pair *properties;
    size_t property_count;
    uint32_t time_to_live_ms;
    uint64_t scheduled_ms;

    /* Of one that was received. */
    int64_t sequence;
    uint64_t enqueued_ms;
    uint32_t delivery_count; /* 1 the first time. */
};

/* HF_ABSENT if it has none of that name. */
struct hf_value hf_property(const struct hf_message *message, const char *name);

/* Only for those that hf_receive and hf_read_events gave. */
void hf_messages_free(struct hf_message **messages, size_t count);

struct hf_sender;

/* `entity` is a queue, a topic, a hub or HUB/Partitions/N. */
struct hf_sender *hf_sender_open(struct hf_namespace *space, const char *entity);

enum hf_pairing {
    HF_ACTIVE_ACTIVE,  /* Sends to both, with the same ids, and succeeds if either accepts. */
    HF_ACTIVE_PASSIVE, /* Sends to the second only while the first fails. */
};

/* A sender to the entity of that name in two regions. */
struct hf_sender *hf_sender_open_pair(struct hf_namespace *first, struct hf_namespace *second,
                                      const char *entity, enum hf_pairing pairing);

/* Stores all of them or none. They must have the same partition key and session. A retry may store
 * them twice, with the same ids. */
enum hf_code hf_send(struct hf_sender *sender, const struct hf_message *messages, size_t count,
                     struct hf_error *error);

void hf_sender_close(struct hf_sender *sender);

/* Takes messages under locks. One thread uses a receiver at a time. */
struct hf_receiver;

struct hf_receiver_options {
    /* A queue or TOPIC/Subscriptions/NAME, perhaps followed by /$DeadLetterQueue. */
    const char *entity;
    /* For an entity that requires sessions, set one of these. With the second, each hf_receive that
     * finds its session empty, and has nothing unsettled, gives that up for the next. */
    const char *session_id;
    bool takes_any_session;
};

enum hf_code hf_receiver_open(struct hf_namespace *space, const struct hf_receiver_options *options,
                              struct hf_receiver **out, struct hf_error *error);

/* Waits up to `wait_ms` for a first message, and adds those that are ready, up to `max`. */
enum hf_code hf_receive(struct hf_receiver *receiver, struct hf_message **messages, size_t max,
                        uint32_t wait_ms, size_t *count, struct hf_error *error);

/* These settle messages, and do not free them. After a failure, a message may come again. */
enum hf_code hf_complete(struct hf_receiver *receiver, struct hf_message *const *messages,
                         size_t count, struct hf_error *error);
enum hf_code hf_abandon(struct hf_receiver *receiver, struct hf_message *message,
                        struct hf_error *error);
enum hf_code hf_dead_letter(struct hf_receiver *receiver, struct hf_message *message,
                            const char *reason, const char *description, struct hf_error *error);

/* Extends the message's lock, or its session's. */
enum hf_code hf_renew_lock(struct hf_receiver *receiver, struct hf_message *message,
                           struct hf_error *error);

void hf_receiver_close(struct hf_receiver *receiver);

/* Partitions are numbered from 0. */
enum hf_code hf_partition_count(struct hf_namespace *space, const char *hub, uint32_t *out,
                                struct hf_error *error);

/* Reads one partition of a hub, in order. One thread uses a reader at a time. */
struct hf_reader;

struct hf_reader_options {
    const char *hub;
    const char *consumer_group; /* $Default by default. */
    uint32_t partition;
    int64_t first_sequence; /* 0 for the oldest event that is kept. */
    bool starts_at_end;
    bool is_exclusive; /* Disconnects the group's other readers, which get HF_LOCK_LOST. */
};

enum hf_code hf_reader_open(struct hf_namespace *space, const struct hf_reader_options *options,
                            struct hf_reader **out, struct hf_error *error);

/* Like hf_receive. After a lost connection it goes on with the next event. */
enum hf_code hf_read_events(struct hf_reader *reader, struct hf_message **events, size_t max,
                            uint32_t wait_ms, size_t *count, struct hf_error *error);

void hf_reader_close(struct hf_reader *reader);

/* The processor */

/* What a handler stages for one message. It lasts for that call, and is for that thread. */
struct hf_work;

/* Names the one partition that the work reads and writes. Call it first, once. */
enum hf_code hf_work_begin(struct hf_work *work, struct hf_container *container,
                           struct hf_value key, struct hf_error *error);

/* Gives the item as it is stored, or NULL if there is none. If the work also writes that id, and
 * someone else has done so in between, the handler is run again. It may return HF_REPEATED; as
 * with any failure, the handler should return that. */
enum hf_code hf_work_read(struct hf_work *work, const char *id, const char **json,
                          struct hf_error *error);

/* Stages anything but a read; at most one operation for each id. */
enum hf_code hf_work_write(struct hf_work *work, const struct hf_operation *operation,
                           struct hf_error *error);

struct hf_outgoing {
    const char *to;   /* A queue, topic or hub. */
    const char *json; /* Its body. */
    const struct hf_pair *properties;
    size_t property_count;
    const char *session_id;
    const char *partition_key;
};

/* Stages a message, whose id follows from the incoming one. The work must also write. */
enum hf_code hf_work_send(struct hf_work *work, const struct hf_outgoing *outgoing,
                          struct hf_error *error);

/* A UUID for a new item, which is the same whenever and wherever this message is handled. */
const char *hf_work_id(const struct hf_work *work);

/* It may run several times for a message, and on several threads at once, so it should have no
 * effects but those it stages. What it returns decides what comes next:
 *
 *     HF_OK                     The work is committed, and the message settled.
 *     HF_REPEATED               The message is settled.
 *     HF_INVALID, HF_TOO_BIG    It becomes a dead letter.
 *     HF_THROTTLED, HF_UNAVAILABLE, HF_UNCERTAIN, HF_DENIED
 *                               It is tried again, for as long as that takes.
 *     Any other                 It is tried `max_attempts` times, and then becomes a dead letter.
 */
typedef enum hf_code (*hf_handler)(void *context, const struct hf_message *message,
                                   struct hf_work *work, struct hf_error *error);

struct hf_stream_options {
    const char *consumer_group;         /* $Default by default. */
    const char *blob_connection_string; /* Where checkpoints are kept. */
    const char *blob_container;         /* "checkpoints" by default. It is made if it is missing. */
    uint32_t checkpoint_ms;             /* How often; 1 s by default. */
    /* Processors of one group share the partitions. Those of one that has died are taken over after
     * `ownership_ms`, 30 s by default; or at once, by one that starts with the same `instance`. */
    uint32_t ownership_ms;
    const char *instance;
    const char *dead_letter_entity; /* By default the group's own, which only Holdfast has. */
};

struct hf_processor_options {
    struct hf_namespace *space;
    const char *entity;                     /* A queue, TOPIC/Subscriptions/NAME, or a hub. */
    const struct hf_stream_options *stream; /* For a hub, and otherwise NULL. */
    bool uses_sessions;
    uint32_t threads; /* 8 by default. A hub has one for each partition instead. */

    hf_handler handler;
    void *context;
    struct hf_container *const *containers; /* All that the handler begins work in. */
    size_t container_count;

    /* Processors of one name handle a message id once between them. By default it is the entity's,
     * with any consumer group. */
    const char *name;
    uint32_t max_attempts;   /* 5 by default. */
    uint32_t marker_seconds; /* How long items remember a message without the relay; 7 days. */
};

struct hf_processor;

/* Fails unless it can reach its entity. From then on it outlasts any outage, on threads of its own.
 */
enum hf_code hf_processor_start(const struct hf_processor_options *options,
                                struct hf_processor **out, struct hf_error *error);

struct hf_processor_counts {
    uint64_t handled;
    uint64_t repeated;
    uint64_t dead_lettered;
    uint64_t retried;
};

struct hf_processor_counts hf_processor_counts(const struct hf_processor *processor);

/* Waits for the handlers that are running, settles or checkpoints them, and frees the processor. */
void hf_processor_stop(struct hf_processor *processor);

#ifdef __cplusplus
}
#endif

#endif
