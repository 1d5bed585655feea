/* account.h: a region's place in its account, and the catalog as the regions exchange it.
 * Any thread may call. Those that can fail block, and are not for event loops or writers. */
#pragma once

#include "documents/catalog/topology.h"
#include "documents/documents.h"
#include "shard/courier.h"

/* These see what has been committed. */
struct region_view documents_view(const struct documents *documents);
uint64_t documents_account_id(const struct documents *documents);
void documents_topology(struct documents *documents, struct topology *out);
struct drill documents_drill(struct documents *documents);
bool documents_is_draining(struct documents *documents);

/* The same view, but with no peers for a range that does not replicate. */
struct region_view range_view(const struct range *range);

/* Fails if clients should go to another region. It does not block. */
enum rc documents_check_serving(const struct documents *documents, struct err *err);

/* The lowest number that this holder of the member's number can have given a write. */
uint64_t documents_first_number_of(struct documents *documents, uint32_t member);

/* Rises with every change of the catalog or the topology. */
uint64_t documents_catalog_changes(const struct documents *documents);

/* The highest number among the changes of the catalog that this region holds. */
uint64_t documents_catalog_number(const struct documents *documents);

/* Of a store that has not been opened as documents. RC_NOT_FOUND if it never was. */
enum rc documents_peek_topology(struct store *store, struct topology *out, struct err *err);

/* Merges a copy that the caller has changed, or has had from another region of the account. */
enum rc documents_merge_topology(struct documents *documents, const struct topology *topology,
                                 struct err *err);

/* Makes a region that is alone and has never had a database that member of another account. */
enum rc documents_join(struct documents *documents, const struct topology *topology,
                       uint32_t member, struct err *err);

enum rc documents_set_drill(struct documents *documents, struct drill drill, struct err *err);
enum rc documents_set_draining(struct documents *documents, bool is_draining, struct err *err);

/* Appends the vector of the catalog's changes that this region holds. */
void documents_put_catalog_vector(struct documents *documents, struct buffer *out);

/* Appends the catalog for a region that holds `known`, and raises that to what it will hold. */
void documents_put_catalog(struct documents *documents, struct buffer *known, struct buffer *out);
enum rc documents_merge_catalog(struct documents *documents, struct slice catalog, struct err *err);

/* How this region follows one peer. A zeroed state is that of a peer that it has never reached. */
struct link_state {
    bool is_connected;
    /* At some time since this node began to follow. Only an active peer counts.
     */
    bool has_caught_up;
    bool is_drained; /* The peer is leaving, and this region has its last write. */
    /* This region has lacked none of the peer's writes for longer than the lag. It is the time that
     * the last probe took, or the age of one that is still out. */
    uint64_t lag_ms;
    uint64_t probing_since_ms; /* Steady time; 0 if no probe is out. */
};

/* In a cluster, one node follows the other regions: the one that has the catalog's shard. */
bool documents_node_follows(struct documents *documents);
void documents_post_link(struct documents *documents, uint32_t member, struct link_state state);

struct link_survey {
    struct link_state links[MAX_REGIONS];
    uint16_t informed; /* A bit for each peer that has the awaited changes of the catalog. */
};

/* Asks the node that follows. `awaited` is a vector. */
enum rc documents_survey_links(struct documents *documents, struct slice awaited,
                               struct link_survey *out, struct err *err);

/* How a region reaches the others. */
struct account_hooks {
    /* The catalog or the topology has changed. It runs in a turn, and must not block. */
    void (*changed)(struct account_hooks *hooks);
    /* Takes each change of the catalog while the region has peers, gets it to the hub's
     * documents_change_catalog_here, and answers it. It must not block either. */
    void (*relay)(struct account_hooks *hooks, struct catalog_op *change);
};

/* The hooks must last until the documents are closed. */
void documents_set_hooks(struct documents *documents, struct account_hooks *hooks);

/* These refuse unless this region is the hub. The second waits for the answer. */
void documents_change_catalog_here(struct documents *documents, struct catalog_op *change);
enum rc documents_call_catalog_here(struct documents *documents, struct catalog_op *change);

/* How a catalog_op and its answer travel. */
extern const struct op_form *const catalog_op_form;
