#include "server/membership.h"

#include "backup/restoration.h"
#include "base/file.h"
#include "client/channel.h"
#include "server/endpoints.h"

#include <stdio.h>
#include <sys/stat.h>

/* The directory's lock proves that no other process has this identity, so a node that is started
 * again need not wait for its own old leases to lapse. */
static enum rc write_identity(struct membership *membership, const struct home *home,
                              struct err *err)
{
    struct stat lock;
    if (fstat(home->lock, &lock) != 0) {
        return err_system(err, "examine the lock in %s", home->path);
    }
    TRY(file_read("/proc/sys/kernel/random/boot_id", &membership->identity, err));
    buffer_printf(&membership->identity, "%ju %ju %.*s", (uintmax_t)lock.st_dev,
                  (uintmax_t)lock.st_ino, SLICE_ARG(buffer_slice(&membership->address)));
    return RC_OK;
}

enum rc membership_open(struct membership *membership, const struct server_options *options,
                        const char *host, struct store *store, struct home *home, struct err *err)
{
    struct endpoint own = {.port = (uint16_t)(PORT_NODES + options->port_offset)};
    snprintf(own.host, sizeof own.host, "%s", host);
    endpoint_write_authority(&membership->address, &own);
    TRY(write_identity(membership, home, err));

    membership->roster = roster_new(store);
    TRY(roster_lock_for_start(membership->roster, err));
    uint32_t spread = options->spread;
    TRY(restoration_check(store, &spread, err));
    TRY(shared_keys_adopt(store, home, spread, &membership->constants, err));
    struct cluster_config config = {
        .listen_address = options->listen_address,
        .port = own.port,
        .address = buffer_slice(&membership->address),
        .identity = buffer_slice(&membership->identity),
        .secret = membership->constants.secret,
        .is_gateway = options->is_gateway,
    };
    return cluster_open(&config, membership->roster, &membership->cluster, err);
}

void membership_finish_starting(struct membership *membership)
{
    if (membership->roster) {
        roster_unlock(membership->roster);
    }
}

void membership_close(struct membership *membership)
{
    cluster_free(membership->cluster);
    roster_free(membership->roster);
    buffer_free(&membership->address);
    buffer_free(&membership->identity);
}
