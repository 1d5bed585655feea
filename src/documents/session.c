#include "documents/session.h"

#include "base/atomic.h"
#include "documents/state.h"

struct session_marks session_marks_of(const struct range *range)
{
    struct session_marks marks;
    for (size_t member = 0; member < MAX_REGIONS; member++) {
        marks.numbers[member] = atomic_load(&range->shown_numbers[member]);
    }
    return marks;
}

/* A member that this region has not heard of is not waived: it has only just joined. */
static bool is_waived(struct documents *documents, uint32_t member, uint64_t number)
{
    struct region_view view = documents_view(documents);
    if (member >= view.member_span) {
        return false;
    }
    return !view_has_peer(view, member) || number < documents_first_number_of(documents, member);
}

bool session_is_served(const struct resource *container, struct range *range,
                       const struct session_marks *marks)
{
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        uint64_t number = marks->numbers[member];
        if (number > atomic_load(&range->held_numbers[member]) &&
            !is_waived(range->home->documents, member, number)) {
            if (!atomic_load(&range->is_whole)) {
                range_announce(range, container);
            }
            return false;
        }
    }
    return true;
}

void session_give_up(struct range *range, const struct session_marks *marks)
{
    for (size_t member = 0; member < MAX_REGIONS; member++) {
        atomic_raise(&range->given_up_numbers[member], marks->numbers[member]);
    }
}

bool session_was_given_up(const struct range *range, const struct session_marks *marks)
{
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        uint64_t number = marks->numbers[member];
        if (number > atomic_load(&range->held_numbers[member]) &&
            number > atomic_load(&range->given_up_numbers[member]) &&
            !is_waived(range->home->documents, member, number)) {
            return false;
        }
    }
    return true;
}
