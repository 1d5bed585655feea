#include "base/machine.h"

#include "base/file.h"

#include <math.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static const double SECOND_NS = 1e9;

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

/* Takes ownership of the path. Infinite unless that word of the file is a number. */
static double number_in(char *path, size_t word)
{
    struct buffer text = contents_of(path);
    struct slice rest = slice_trim(buffer_slice(&text), "\n");
    for (size_t i = 0; i < word; i++) {
        slice_cut(&rest, ' ');
    }
    uint64_t number = 0;
    bool is_set = slice_to_u64(slice_cut(&rest, ' '), &number);
    buffer_free(&text);
    return is_set ? (double)number : INFINITY;
}

/* Where one version of Linux's control groups keeps a group's limit. */
struct hierarchy {
    const char *controller;
    const char *directory;
    const char *file;
    /* For a limit that is so much in each period. */
    const char *period_file;
    size_t period_word;
};

enum {
    CGROUP_VERSIONS = 2
};

static const struct hierarchy MEMORY_LIMITS[CGROUP_VERSIONS] = {
    {"", "sys/fs/cgroup", "memory.max"},
    {"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes"},
};

static const struct hierarchy CORE_LIMITS[CGROUP_VERSIONS] = {
    {"", "sys/fs/cgroup", "cpu.max", "cpu.max", 1},
    {"cpu", "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", 0},
};

static double own_limit(const char *root, const struct hierarchy *hierarchy, struct slice group)
{
    char *directory = mem_printf("%s/%s%.*s", root, hierarchy->directory, SLICE_ARG(group));
    double limit = number_in(mem_printf("%s/%s", directory, hierarchy->file), 0);
    if (hierarchy->period_file && isfinite(limit)) {
        limit /= number_in(mem_printf("%s/%s", directory, hierarchy->period_file),
                           hierarchy->period_word);
    }
    free(directory);
    return limit > 0 ? limit : INFINITY;
}

/* A group is also bound by those above it, whose paths start its own. */
static double lowest_limit(const char *root, const struct hierarchy *hierarchy, struct slice group)
{
    double limit = INFINITY;
    for (size_t len = 0; len <= group.len; len++) {
        if (len == group.len || group.ptr[len] == '/') {
            limit = fmin(limit, own_limit(root, hierarchy, slice_head(group, len)));
        }
    }
    return limit;
}

static bool names_controller(struct slice controllers, const char *wanted)
{
    bool is_named = false;
    do {
        is_named = slice_is(slice_cut(&controllers, ','), wanted);
    } while (!is_named && controllers.len > 0);
    return is_named;
}

static double find_limit(const char *root, const struct hierarchy hierarchies[CGROUP_VERSIONS])
{
    double limit = INFINITY;
    struct buffer groups = contents_of(mem_printf("%s/proc/self/cgroup", root));
    for (struct slice lines = buffer_slice(&groups); lines.len > 0;) {
        struct slice line = slice_cut(&lines, '\n'); /* number:controllers:group */
        slice_cut(&line, ':');
        struct slice controllers = slice_cut(&line, ':');
        for (size_t i = 0; i < CGROUP_VERSIONS; i++) {
            if (names_controller(controllers, hierarchies[i].controller)) {
                limit = fmin(limit, lowest_limit(root, &hierarchies[i], line));
            }
        }
    }
    buffer_free(&groups);
    return limit;
}

uint64_t machine_memory_limit(const char *root)
{
    double limit = find_limit(root, MEMORY_LIMITS);
    return limit < (double)UINT64_MAX ? (uint64_t)limit : UINT64_MAX;
}

uint64_t machine_memory(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return min_u64(installed, machine_memory_limit(""));
}

double machine_core_limit(const char *root)
{
    return find_limit(root, CORE_LIMITS);
}

double machine_cores(void)
{
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0;
    long cores = is_known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return fmin((double)cores, machine_core_limit(""));
}

double process_cpu_seconds(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / SECOND_NS;
}

uint64_t process_resident_bytes(void)
{
    double pages = number_in(mem_string(SLICE("/proc/self/statm")), 1);
    return isfinite(pages) ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
