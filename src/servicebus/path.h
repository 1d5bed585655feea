/* path.h: the paths that name entities, in link addresses, URLs and tokens. Case never matters. */
#pragma once

#include "broker/broker.h"

enum {
    PATH_MAX_SIZE = 512
};

/* What is left of "amqps://host/q", "/q" or "q" without scheme, host, query and outer slashes. */
struct slice path_of_address(struct slice address);

/* A scope covers itself and whatever is below it. The empty scope covers everything. */
bool path_covers(struct slice scope, struct slice path);

struct entity_path {
    struct slice queue;
    enum subqueue_kind subqueue;
    bool management;
};

/* Refuses, by name, the paths of features that Holdfast lacks. */
enum rc path_parse(struct slice path, struct entity_path *out, struct err *err);

/* SDKs recognise a missing entity by this wording. */
enum rc path_not_found(struct slice path, struct err *err);
