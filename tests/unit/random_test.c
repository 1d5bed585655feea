#include "base/random.h"
#include "support/check.h"

#include <sys/wait.h>
#include <unistd.h>

static void a_child_process_makes_up_other_ids_than_its_parent(void **state UNUSED)
{
    char ours[UUID_SIZE];
    char theirs[UUID_SIZE];
    int ends[2];
    random_uuid(ours);
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    random_uuid(ours);
    if (child == 0) {
        _exit(write(ends[1], ours, sizeof ours) != sizeof ours);
    }
    assert_int_equal(read(ends[0], theirs, sizeof theirs), sizeof theirs);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_memory_not_equal(ours, theirs, UUID_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_process_makes_up_other_ids_than_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
