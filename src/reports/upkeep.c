#include "reports/upkeep.h"

struct followed {
    struct map_node node;
    struct copy *copy;
};

enum rc upkeep_change(struct workshop *workshop, struct slice name, copy_change change,
                      struct err *err)
{
    struct copy *copy = NULL;
    enum rc rc = copy_open(workshop, name, &copy, err);
    if (rc == RC_OK) {
        rc = change(copy, err);
    }
    copy_close(copy);
    return rc;
}

enum rc upkeep_list_containers(struct workshop *workshop, struct arena *arena, struct names *out,
                               struct err *err)
{
    struct names chosen;
    TRY(shelf_list(&workshop->shelf, arena, &chosen, err));
    TRY(source_list(&workshop->source, arena, out, err));
    for (size_t i = 0; i < chosen.count; i++) {
        if (!names_have(out, chosen.list[i])) {
            TRY(upkeep_change(workshop, chosen.list[i], copy_empty, err));
        }
    }
    return RC_OK;
}

static enum rc follow(struct follower *follower, struct slice name, struct err *err)
{
    struct map_node *node = map_find(&follower->copies, name);
    if (!node) {
        struct copy *copy = NULL;
        if (copy_open(follower->workshop, name, &copy, err) != RC_OK) {
            copy_close(copy);
            return err->code;
        }
        struct followed *followed = NEW(struct followed);
        followed->copy = copy;
        node = &followed->node;
        map_add(&follower->copies, node, copy->name);
    }
    struct copy *copy = CONTAINER_OF(node, struct followed, node)->copy;
    TRY(copy_refresh(copy, err));
    follower->has_passed_over = follower->has_passed_over || copy->was_in_use;
    return RC_OK;
}

enum rc follower_do_round(struct follower *follower, struct err *err)
{
    struct arena arena = {0};
    struct names existing;
    struct names chosen = {0};
    follower->has_passed_over = false;
    enum rc rc = upkeep_list_containers(follower->workshop, &arena, &existing, err);
    if (rc == RC_OK) {
        rc = shelf_list(&follower->workshop->shelf, &arena, &chosen, err);
    }
    for (size_t i = 0; i < chosen.count; i++) {
        struct err failure;
        if (names_have(&existing, chosen.list[i]) &&
            follow(follower, chosen.list[i], &failure) != RC_OK) {
            *err = failure;
            rc = err_wrap(err, "%s", chosen.list[i].ptr);
        }
    }
    arena_free(&arena);
    return rc;
}

void follower_free(struct follower *follower)
{
    for (struct map_node *node; (node = map_first(&follower->copies));) {
        struct followed *followed = CONTAINER_OF(node, struct followed, node);
        map_remove(&follower->copies, node);
        copy_close(followed->copy);
        free(followed);
    }
}
