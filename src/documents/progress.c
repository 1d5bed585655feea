#include "documents/progress.h"

/* Regions compare what they hold origin by origin, so they fold only what is long past. */
enum {
    MAX_ORIGINS_PER_MEMBER = 8
};

bool progress_is_everywhere(const struct progress *progress, struct region_view view,
                            struct version_name name)
{
    for (uint32_t member = 0; member < view.member_span; member++) {
        if (view_has_peer(view, member) &&
            !vector_covers(buffer_slice(&progress->reported[member]), name)) {
            return false;
        }
    }
    return vector_covers(buffer_slice(&progress->held), name);
}

void progress_note_report(struct progress *progress, uint32_t member, struct slice vector)
{
    buffer_set(&progress->reported[member], vector);
}

struct judge {
    const struct progress *progress;
    struct region_view view;
};

static bool is_everywhere(const void *context, struct version_name name)
{
    const struct judge *judge = context;
    return progress_is_everywhere(judge->progress, judge->view, name);
}

void progress_fold(struct progress *progress, struct region_view view)
{
    vector_fold(&progress->held, MAX_ORIGINS_PER_MEMBER, is_everywhere,
                &(struct judge){progress, view});
}

void progress_fold_seen(const struct progress *progress, struct region_view view,
                        struct buffer *seen)
{
    vector_fold(seen, 0, is_everywhere, &(struct judge){progress, view});
}

void progress_free(struct progress *progress)
{
    buffer_free(&progress->held);
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        buffer_free(&progress->reported[i]);
    }
}
