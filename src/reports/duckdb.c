#include "reports/duckdb.h"

#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>

#define LIBRARY_NAME "libduckdb.so"

struct duckdb_api duckdb;

#define DUCKDB_SYMBOL(result, name, parameters) {"duckdb_" #name, &duckdb.name},

static const struct {
    const char *name;
    void *member;
} symbols[] = {DUCKDB_FUNCTIONS(DUCKDB_SYMBOL)};

/* The one that is named, or beside the program, or else the system's. Release with free(). */
static char *choose_library(void)
{
    struct slice named = slice_from(getenv("HOLDFAST_DUCKDB"));
    if (named.len > 0) {
        return mem_string(named);
    }
    char *program = realpath("/proc/self/exe", NULL);
    char *beside = program ? mem_printf("%s/" LIBRARY_NAME, dirname(program)) : NULL;
    free(program);
    if (beside && access(beside, F_OK) == 0) {
        return beside;
    }
    free(beside);
    return mem_string(SLICE(LIBRARY_NAME));
}

static enum rc explain_how_to_get_it(struct err *err)
{
    return err_set(err, RC_UNAVAILABLE,
                   "reports need DuckDB 1.5: run `scripts/install-dependencies build`, or put "
                   "its " LIBRARY_NAME " beside the program or name it in HOLDFAST_DUCKDB (%s)",
                   dlerror());
}

enum rc duckdb_load(struct err *err)
{
    char *path = choose_library();
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    free(path);
    if (!library) {
        return explain_how_to_get_it(err);
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) {
            return explain_how_to_get_it(err);
        }
        memcpy(symbols[i].member, &function, sizeof function);
    }
    return RC_OK;
}
