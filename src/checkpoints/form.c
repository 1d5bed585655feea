#include "checkpoints/form.h"

#include "checkpoints/checkpoints.h"

static void carry_versions(struct courier *courier, struct version_set *set)
{
    CARRY(courier, set->given);
    CARRY(courier, set->has_all);
    set->versions = carry_numbers(courier, set->versions, &set->count);
}

static void carry_time(struct courier *courier, struct time_condition *time)
{
    CARRY(courier, time->given);
    CARRY(courier, time->wall_ms);
}

static void carry_request(struct courier *courier, void *op)
{
    struct blob_op *blob = op;
    CARRY(courier, blob->action);
    carry_slice(courier, &blob->container);
    carry_slice(courier, &blob->name);
    carry_versions(courier, &blob->conditions.one_of);
    carry_versions(courier, &blob->conditions.none_of);
    carry_time(courier, &blob->conditions.modified_since);
    carry_time(courier, &blob->conditions.unmodified_since);
    carry_slice(courier, &blob->metadata);
    carry_slice(courier, &blob->properties);
    carry_slice(courier, &blob->body);
    CARRY(courier, blob->is_mirrored);
    if (courier_takes(courier)) {
        blob->arena = courier->arena;
    }
}

static void carry_answer(struct courier *courier, void *op)
{
    struct blob_op *blob = op;
    struct blob_record *record = &blob->record;
    CARRY(courier, blob->found_container);
    if (blob->op.err.code != RC_OK) {
        return;
    }
    courier_unload_into(courier, blob->arena);
    CARRY(courier, blob->unchanged);
    CARRY(courier, record->version);
    CARRY(courier, record->created_ms);
    CARRY(courier, record->modified_ms);
    CARRY(courier, record->size);
    CARRY(courier, record->body_version);
    carry_slice(courier, &record->properties);
    carry_slice(courier, &record->metadata);
    if (blob->action == BLOB_READ) {
        carry_slice(courier, &blob->body);
    }
}

DEFINE_SUBMIT(checkpoints_submit)

const struct op_form blob_form = {sizeof(struct blob_op), submit_checkpoints_submit, carry_request,
                                  carry_answer, .answers_failures = true};
