/* Limits on memory and cores, read from a made-up /proc and /sys. */
#include "base/file.h"
#include "base/machine.h"
#include "support/check.h"

#include <math.h>

static int make_root(void **state)
{
    const char *parent = getenv("TMPDIR");
    *state = mem_printf("%s/holdfast-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_root(void **state)
{
    path_remove_tree(*state);
    free(*state);
    return 0;
}

static void put(const char *root, const char *directory, const char *name, const char *text)
{
    char *parent = mem_printf("%s/%s", root, directory);
    char *path = mem_printf("%s/%s", parent, name);
    assert_ok(path_make_directory(parent, &test_err));
    assert_ok(file_replace(path, slice_from(text), &test_err));
    free(path);
    free(parent);
}

static void the_lowest_limit_around_the_process_counts(void **state)
{
    const char *root = *state;
    assert_int_equal(machine_memory_limit(root), UINT64_MAX);
    put(root, "proc/self", "cgroup", "0::/outer/inner\n");
    put(root, "sys/fs/cgroup/outer/inner", "memory.max", "max\n");
    put(root, "sys/fs/cgroup/other", "memory.max", "1\n");
    assert_int_equal(machine_memory_limit(root), UINT64_MAX);
    put(root, "sys/fs/cgroup/outer", "memory.max", "5000\n");
    assert_int_equal(machine_memory_limit(root), 5000);
    put(root, "sys/fs/cgroup/outer/inner", "memory.max", "4000\n");
    assert_int_equal(machine_memory_limit(root), 4000);
}

/* In a container, the first version shows the process's own group as the root. */
static void the_first_version_of_control_groups_counts_too(void **state)
{
    const char *root = *state;
    put(root, "proc/self", "cgroup", "5:cpu:/elsewhere\n4:memory:/docker/1234\n0::/\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "3000\n");
    assert_int_equal(machine_memory_limit(root), 3000);
}

static void a_quota_of_cpu_time_is_a_share_of_cores(void **state)
{
    const char *root = *state;
    put(root, "proc/self", "cgroup", "3:cpu,cpuacct:/\n0::/pod\n");
    put(root, "sys/fs/cgroup/pod", "cpu.max", "max 100000\n");
    put(root, "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1\n");
    put(root, "sys/fs/cgroup/cpu", "cpu.cfs_period_us", "100000\n");
    assert_true(isinf(machine_core_limit(root)));
    put(root, "sys/fs/cgroup/pod", "cpu.max", "150000 100000\n");
    assert_true(machine_core_limit(root) == 1.5);
    put(root, "sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "50000\n");
    assert_true(machine_core_limit(root) == 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_lowest_limit_around_the_process_counts, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(the_first_version_of_control_groups_counts_too, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(a_quota_of_cpu_time_is_a_share_of_cores, make_root,
                                        remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
