/* namespace.h: one broker on a rig, and its entities. Errors go to test_err.
 * A path is the name of a queue or topic, or "topic:subscription". */
#pragma once

#include "broker/administration.h"
#include "broker/messaging.h"
#include "support/rig.h"

struct test_namespace {
    struct site *site;
    struct rig *rig;
    struct broker *broker;
    struct arena arena; /* Lasts until namespace_stop. */
};

extern struct test_namespace space;

/* Hands a request over and does not wait. `member` leads to its shard_op. */
#define SUBMIT(submit, request, member) \
    (rig_prepare(space.rig, &(request)->member), submit(space.broker, (request)))

/* Also waits, and evaluates to the outcome. */
#define PERFORM(submit, request, member) \
    (SUBMIT(submit, request, member), rig_outcome(space.rig, &(request)->member))

void namespace_start(struct site *site);
void namespace_stop(void);

/* Also closes and reopens the store. */
void namespace_restart(void);

/* Lets the broker take a turn, and so do what is due. */
void namespace_turn(void);

/* Expects no key in the store but the namespace's own, as after deleting every entity. */
void namespace_check_empty(void);

struct entity_name name_at(const char *path);

bool namespace_has(const char *path);

/* `entity` gives the kind and the settings, and gets the description. */
enum rc namespace_administer(enum administration_action action, const char *path,
                             struct entity_description *entity);

/* Each expects to succeed. Creating returns the entity's number. */
uint64_t namespace_create(enum entity_kind kind, const char *path, struct entity_settings settings);
uint64_t namespace_create_plain(enum entity_kind kind, const char *path); /* With the defaults. */
struct entity_description namespace_describe(const char *path);
void namespace_update(const char *path, struct entity_settings settings);
void namespace_set_status(const char *path, enum entity_status status);
void namespace_delete(const char *path);
