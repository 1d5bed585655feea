/* keys.c: lists and rotates the account's keys. */
#include "server/api/areas.h"

#include <stdio.h>

static enum rc rotate_key(struct server *server, struct slice name, struct err *err)
{
    struct documents *documents = server->region.documents;
    enum account_key which = 0;
    TRY(regions_check_staying(documents, err));
    TRY(server_keys_find_rotatable(&server->keys, name, &which, err));
    if (documents_view(documents).member_span == 1) {
        return server_keys_rotate(&server->keys, which, err);
    }
    struct topology topology;
    struct arena arena = {0};
    documents_topology(documents, &topology);
    struct shared_key *key = &topology.keys[which];
    snprintf(key->text, sizeof key->text, "%s", key_generate(key_use_of(which), &arena).ptr);
    key->changed_ms = max_u64(key->changed_ms + 1, clock_wall_ms());
    arena_free(&arena);
    return regions_change_topology(server->regions, &topology, err);
}

enum rc answer_keys(struct server *server, struct api_request request, struct err *err)
{
    struct slice name = request.path;
    if (request.exchange->request->method == HTTP_POST && slice_strip_prefix(&name, "/") &&
        slice_strip_suffix(&name, "/rotate")) {
        TRY(rotate_key(server, name, err));
    } else {
        TRY(api_expect_get(request, err));
    }
    server_keys_write_account_keys(&server->keys, &request.exchange->body);
    return RC_OK;
}
