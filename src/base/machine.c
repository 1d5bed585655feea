#include "base/machine.h"

#include "base/clock.h"
#include "base/file.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

/* Where one version of Linux's control groups keeps a group's limit. */
struct hierarchy {
    const char *controller; /* Empty in version 2. */
    const char *directory;
    const char *file;
    /* For CPU time, which is so much in each period. The period is the last word of this file. */
    const char *period_file;
};

enum {
    CONTROL_GROUP_VERSIONS = 2
};

static const struct hierarchy MEMORY_HIERARCHIES[CONTROL_GROUP_VERSIONS] = {
    {"", "sys/fs/cgroup", "memory.max"},
    {"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes"},
};

static const struct hierarchy CPU_HIERARCHIES[CONTROL_GROUP_VERSIONS] = {
    {"", "sys/fs/cgroup", "cpu.max", "cpu.max"},
    {"cpu", "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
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

/* Takes ownership of the path. Reads that word, counted from 0, or the last if there are fewer. */
static bool read_number(char *path, size_t word_index, uint64_t *out)
{
    struct buffer text = contents_of(path);
    struct slice words = slice_trim(buffer_slice(&text), "\n");
    struct slice word = slice_cut(&words, ' ');
    for (size_t i = 0; i < word_index && words.len > 0; i++) {
        word = slice_cut(&words, ' ');
    }
    bool is_number = slice_to_u64(word, out);
    buffer_free(&text);
    return is_number;
}

static double own_limit(const char *root, const struct hierarchy *hierarchy, struct slice group)
{
    char *directory = mem_printf("%s/%s%.*s", root, hierarchy->directory, SLICE_ARG(group));
    uint64_t limit = 0;
    uint64_t period = 1;
    bool is_set = read_number(mem_printf("%s/%s", directory, hierarchy->file), 0, &limit);
    if (is_set && hierarchy->period_file) {
        char *path = mem_printf("%s/%s", directory, hierarchy->period_file);
        is_set = read_number(path, SIZE_MAX, &period) && period > 0;
    }
    free(directory);
    return is_set ? (double)limit / (double)period : INFINITY;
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

static bool lists(struct slice controllers, const char *controller)
{
    do {
        if (slice_is(slice_cut(&controllers, ','), controller)) {
            return true;
        }
    } while (controllers.len > 0);
    return false;
}

static double limit_of(const char *root, const struct hierarchy *hierarchies)
{
    double limit = INFINITY;
    struct buffer groups = contents_of(mem_printf("%s/proc/self/cgroup", root));
    for (struct slice lines = buffer_slice(&groups); lines.len > 0;) {
        struct slice line = slice_cut(&lines, '\n'); /* number:controllers:group */
        slice_cut(&line, ':');
        struct slice controllers = slice_cut(&line, ':');
        for (size_t i = 0; i < CONTROL_GROUP_VERSIONS; i++) {
            if (lists(controllers, hierarchies[i].controller)) {
                limit = fmin(limit, lowest_limit(root, &hierarchies[i], line));
            }
        }
    }
    buffer_free(&groups);
    return limit;
}

uint64_t machine_memory_limit(const char *root)
{
    double limit = limit_of(root, MEMORY_HIERARCHIES);
    return limit < (double)UINT64_MAX ? (uint64_t)limit : UINT64_MAX;
}

static uint64_t allowed_bytes = UINT64_MAX;

void machine_allow_memory(uint64_t bytes)
{
    allowed_bytes = bytes;
}

uint64_t machine_memory(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return min_u64(min_u64(installed, allowed_bytes), machine_memory_limit(""));
}

static double budget_share;

static void find_budget_share(void)
{
    static const size_t ROOMY_BYTES = 4096 * MIB;
    budget_share = fmin(1, (double)machine_memory() / (double)ROOMY_BYTES);
}

size_t machine_budget(size_t usual)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_budget_share);
    return (size_t)((double)usual * budget_share);
}

double machine_core_limit(const char *root)
{
    return limit_of(root, CPU_HIERARCHIES);
}

double machine_cores(void)
{
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    long cores = is_known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return fmin((double)cores, machine_core_limit(""));
}

struct machine_usage machine_usage(void)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    uint64_t resident_pages = 0;
    read_number(mem_string(SLICE("/proc/self/statm")), 1, &resident_pages);
    return (struct machine_usage){
        .cpu_ns = (uint64_t)cpu.tv_sec * SECOND_MS * MILLISECOND_NS + (uint64_t)cpu.tv_nsec,
        .resident_bytes = resident_pages * (uint64_t)sysconf(_SC_PAGESIZE),
    };
}
