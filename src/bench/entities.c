#include "bench/entities.h"

struct bench_tag bench_tag(uint64_t started_ns)
{
    struct bench_tag tag = {0};
    binary_store(tag.bytes, started_ns, sizeof started_ns);
    return tag;
}

uint64_t bench_tag_time(const char *tag)
{
    return binary_load(tag, sizeof(uint64_t));
}

enum rc bench_open_namespace(const struct bench_settings *settings, struct remote_namespace *space,
                             struct err *err)
{
    struct slice target = json_get_string(settings->environment, "SERVICEBUS_CONNECTION_STRING");
    enum rc rc = remote_namespace_open(space, target, settings->authority_file, err);
    space->endpoint.use_tls |= settings->force_tls;
    return rc;
}

enum rc bench_delete_entity(const struct remote_namespace *space, struct slice entity, enum rc rc,
                            struct err *err)
{
    struct err later;
    enum rc deleted = remote_namespace_delete(space, entity, rc == RC_OK ? err : &later);
    return rc == RC_OK ? deleted : rc;
}
