/* postgres_scout.h: asks one host of a URL what it is. One thread uses a scout at a time. */
#pragma once

#include "store/postgres_link.h"

#include <stdatomic.h>

enum pg_role {
    PG_ROLE_UNKNOWN, /* The host refused to say. */
    PG_ROLE_SILENT,
    PG_ROLE_STANDBY, /* Or any other server that takes no writes. */
    PG_ROLE_PRIMARY,
};

enum pg_standbys {
    PG_STANDBYS_NOT_REQUIRED,
    PG_STANDBYS_MISSING,
    PG_STANDBYS_PRESENT,
};

/* Each is 0 on a service that does not show it. */
struct pg_lineage {
    uint64_t system;   /* Shared by a primary and all its copies. */
    uint64_t timeline; /* Rises with each promotion. */
};

struct pg_sighting {
    enum pg_role role;
    struct err why_not; /* Set unless it is a primary. */

    /* The rest is known of a primary only. */
    struct pg_target target;
    char server[PG_SERVER_NAME_SIZE];
    enum pg_standbys standbys;
    struct pg_lineage lineage;
};

/* Zero it, and set the first three. */
struct pg_scout {
    const struct pg_url *url;
    const struct pg_host *host;
    const atomic_bool *is_recalled; /* Any thread may set it, to cut a look short. */

    struct pg_link *link; /* Kept between looks. */
    struct pg_target target;
    struct pg_lineage lineage;
    bool knows_lineage;
    uint64_t linked_ms;
    uint64_t patience_ms;
    bool has_timed_out;
};

/* Blocks. If `may_have_moved`, an old connection is not trusted to lead where a new one would. */
void pg_scout_look(struct pg_scout *scout, bool may_have_moved, struct pg_sighting *sighting);

void pg_scout_hang_up(struct pg_scout *scout);
