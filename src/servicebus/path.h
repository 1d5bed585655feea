/* path.h: the paths that name entities, in link addresses, URLs and tokens. Case never matters. */
#pragma once

#include "broker/messaging.h"

enum {
    PATH_MAX_SIZE = 512
};

/* What is left of "amqps://host/q", "/q" or "q" without scheme, host, query and outer slashes. */
struct slice path_of_address(struct slice address);

/* The host of such an address, without its port. Absent if it has no scheme. */
struct slice host_of_address(struct slice address);

/* A scope covers itself and whatever is below it. The empty scope covers everything. */
bool path_covers(struct slice scope, struct slice path);

/* The queue, topic or hub that a path is about, such as "t" for "t/Subscriptions/s/$management". */
struct slice path_owner(struct slice path);

struct entity_path {
    struct entity_name name;
    enum subqueue subqueue;
    struct slice partition; /* Of a hub, or for one of its consumer groups. Absent for none. */
};

/* For links' addresses. */
enum rc path_parse(struct slice path, struct entity_path *out, struct err *err);
