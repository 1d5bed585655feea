#include "cli/remote.h"

#include "client/environment.h"
#include "server/home.h"

enum rc remote_find(const struct arguments *arguments, struct remote *out, struct err *err)
{
    *out = (struct remote){.authority_file = getenv("HOLDFAST_CA_FILE")};
    const char *directory = argument(arguments, "data");
    struct slice url = slice_from(getenv("HOLDFAST_URL"));
    struct slice key = slice_from(getenv("HOLDFAST_KEY"));
    if (directory) {
        TRY(home_find_server(directory, &out->arena, &url, &key, err));
        char *path = mem_printf("%s/" HOME_AUTHORITY_FILE, directory);
        out->authority_file = arena_copy(&out->arena, slice_from(path)).ptr;
        free(path);
    } else if (url.len == 0 || key.len == 0) {
        return err_set(err, RC_INVALID, "give --data DIR, or set HOLDFAST_URL and HOLDFAST_KEY");
    }
    struct endpoint operations;
    TRY(endpoint_parse(url, out->authority_file, &operations, err));
    return environment_fetch(&operations, key, &out->arena, &out->environment, err);
}
