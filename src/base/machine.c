#include "base/machine.h"

#include "base/file.h"

#include <unistd.h>

/* Where each version of Linux's control groups keeps a group's limit. */
static const struct hierarchy {
    const char *controller;
    const char *directory;
    const char *file;
} HIERARCHIES[] = {
    {"", "sys/fs/cgroup", "memory.max"},
    {"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes"},
};

/* Takes ownership of the path. A file that cannot be read counts as empty. */
static struct buffer contents_of(char *path)
{
    struct buffer contents = {0};
    struct err ignored;
    if (file_read(path, &contents, &ignored) != RC_OK) {
        contents.len = 0;
    }
    free(path);
    return contents;
}

static uint64_t own_limit(const char *root, const struct hierarchy *hierarchy, struct slice group)
{
    struct buffer text = contents_of(
        mem_printf("%s/%s%.*s/%s", root, hierarchy->directory, SLICE_ARG(group), hierarchy->file));
    uint64_t limit = 0;
    bool is_set = slice_to_u64(slice_trim(buffer_slice(&text), "\n"), &limit);
    buffer_free(&text);
    return is_set ? limit : UINT64_MAX;
}

/* A group is also bound by those above it, whose paths start its own. */
static uint64_t lowest_limit(const char *root, const struct hierarchy *hierarchy,
                             struct slice group)
{
    uint64_t limit = UINT64_MAX;
    for (size_t len = 0; len <= group.len; len++) {
        if (len == group.len || group.ptr[len] == '/') {
            limit = min_u64(limit, own_limit(root, hierarchy, slice_head(group, len)));
        }
    }
    return limit;
}

uint64_t machine_memory_limit(const char *root)
{
    uint64_t limit = UINT64_MAX;
    struct buffer groups = contents_of(mem_printf("%s/proc/self/cgroup", root));
    for (struct slice lines = buffer_slice(&groups); lines.len > 0;) {
        struct slice line = slice_cut(&lines, '\n'); /* number:controller:group */
        slice_cut(&line, ':');
        struct slice controller = slice_cut(&line, ':');
        for (size_t i = 0; i < COUNT_OF(HIERARCHIES); i++) {
            if (slice_is(controller, HIERARCHIES[i].controller)) {
                limit = min_u64(limit, lowest_limit(root, &HIERARCHIES[i], line));
            }
        }
    }
    buffer_free(&groups);
    return limit;
}

uint64_t machine_memory(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return min_u64(installed, machine_memory_limit(""));
}
