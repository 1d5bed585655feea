/* topology.h: an account's regions, and what else they must have alike.
 * Any region may change its copy. Two copies merge entry by entry, in any order, to the same. */
#pragma once

#include "base/error.h"
#include "documents/version.h"

/* These values are stored, and a member only ever moves down the list. */
enum member_state {
    MEMBER_UNUSED,
    MEMBER_JOINING, /* It replicates, and serves no clients yet. */
    MEMBER_ACTIVE,
    MEMBER_LEAVING, /* It serves no more clients, and hands over its last writes. */
    MEMBER_REMOVED,
    MEMBER_STATES
};

const char *member_state_name(enum member_state state);

/* Each with its NUL. */
#define DEFAULT_REGION_NAME "local"

enum {
    REGION_NAME_SIZE = 64,
    REGION_ENDPOINT_SIZE = 272,
    REGION_ADDRESSES_SIZE = 1024,
    SHARED_TEXT_SIZE = 128
};

enum {
    SHARED_KEY_COUNT = 4,
    NO_MEMBER = MAX_REGIONS
};

struct member {
    enum member_state state;
    uint64_t joined_ms;  /* Unique in the account. Earlier members come first in priority. */
    uint64_t changed_ms; /* Whoever changes a text raises it. */
    char name[REGION_NAME_SIZE];
    char endpoint[REGION_ENDPOINT_SIZE];   /* "host:port", for clients. */
    char addresses[REGION_ADDRESSES_SIZE]; /* The same for regions, or several with commas. */
};

/* An account key that has been rotated. Until then its text is empty. */
struct shared_key {
    uint64_t changed_ms;
    char text[SHARED_TEXT_SIZE];
};

/* These values are stored. */
enum injected_fault {
    FAULT_NONE,
    FAULT_THROTTLE,
    FAULT_UNAVAILABLE,
    FAULT_LATENCY,
    FAULT_KINDS
};

enum {
    WHOLE_RATE = 1000000
};

/* The failures that a region is rehearsing. A zeroed drill has none. */
struct drill {
    bool is_isolated;  /* From other regions. */
    bool is_failed;    /* Its clients are sent away too. */
    uint64_t delay_ms; /* Of what it replicates, in and out. */

    enum injected_fault fault;
    uint64_t fault_rate; /* Out of WHOLE_RATE requests. */
    uint64_t latency_ms;
    uint64_t fault_until_ms; /* Wall time. */
};

struct topology {
    uint64_t account_id;
    char secret[SHARED_TEXT_SIZE]; /* For the connections between regions. */
    struct member members[MAX_REGIONS];
    struct shared_key keys[SHARED_KEY_COUNT];

    /* This region's own, which merging leaves alone. */
    uint32_t own;
    uint64_t own_joined_ms; /* Tells it from a later member with the same number. */
    struct drill drill;
    bool is_draining; /* Load balancers are to send nobody here. It serves whoever comes. */
};

/* What every request needs to know of the topology, small enough to be read in one step. */
struct region_view {
    uint16_t peers; /* A bit for each other member that replicates. */
    uint8_t own;
    uint8_t state;       /* Its enum member_state. */
    uint8_t member_span; /* Every number below this is, or once was, a member's. */
    uint8_t hub;         /* The member that changes the catalog, or NO_MEMBER. */
    bool is_failed;
    bool injects_faults;
};

static inline bool view_has_peer(struct region_view view, uint32_t member)
{
    return (view.peers >> member & 1) != 0;
}

/* A new account of one region. */
void topology_found(struct topology *out, uint64_t now_ms);

struct region_view topology_view(const struct topology *topology);

bool member_replicates(const struct member *member);

/* Those that replicate, by priority. Returns how many. */
size_t topology_list(const struct topology *topology, uint32_t out[MAX_REGIONS]);

/* Among those that replicate; NO_MEMBER if none has the name. SDKs ignore case, and so does this.
 */
uint32_t topology_find(const struct topology *topology, struct slice name);

enum rc region_name_check(struct slice name, struct err *err);

/* Adds the candidate as a joining member, and gives its number. Asking again gives the same. */
enum rc topology_admit(struct topology *topology, const struct member *candidate, uint64_t now_ms,
                       uint32_t *number, struct err *err);

/* Returns true if that changed anything. */
bool topology_merge(struct topology *topology, const struct topology *other);

void member_put(struct buffer *out, const struct member *member);
void member_take(struct reader *reader, struct member *out);
void topology_put(struct buffer *out, const struct topology *topology);
void topology_take(struct reader *reader, struct topology *out);
