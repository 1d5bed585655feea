#include "checkpoints/conditions.h"

#include "base/clock.h"

static bool is_in(const struct version_set *set, const struct blob_record *record)
{
    bool found = set->has_all;
    for (size_t i = 0; i < set->count; i++) {
        found |= set->versions[i] == record->version;
    }
    return found;
}

static bool is_later(const struct blob_record *record, struct time_condition time)
{
    return record->modified_ms / SECOND_MS > time.wall_ms / SECOND_MS;
}

enum verdict conditions_judge_read(const struct blob_conditions *conditions,
                                   const struct blob_record *record)
{
    if (conditions->one_of.given && !is_in(&conditions->one_of, record)) {
        return VERDICT_CHANGED;
    }
    if (conditions->unmodified_since.given && is_later(record, conditions->unmodified_since)) {
        return VERDICT_CHANGED;
    }
    bool wants_change = conditions->none_of.given || conditions->modified_since.given;
    bool is_other = conditions->none_of.given && !is_in(&conditions->none_of, record);
    bool is_newer =
        conditions->modified_since.given && is_later(record, conditions->modified_since);
    return !wants_change || is_other || is_newer ? VERDICT_MET : VERDICT_UNCHANGED;
}

bool conditions_allow_write(const struct blob_conditions *conditions,
                            const struct blob_record *record)
{
    if (!record) {
        return !conditions->one_of.given;
    }
    struct blob_conditions deciding = *conditions;
    deciding.unmodified_since.given &= !conditions->one_of.given;
    deciding.modified_since.given &= !conditions->none_of.given;
    return conditions_judge_read(&deciding, record) == VERDICT_MET;
}
