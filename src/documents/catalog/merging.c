/* merging.c: the catalog as one region sends it to another. It has:
 *
 *     the topology, the sender's vector, its last resource number and that number's creator,
 *     the gaps between the numbers of all its resources, and the records that the other lacks
 *
 * There are no tombstones. A resource that the sender lacks, though its vector covers the creation,
 * has been deleted; and that beats a concurrent change. Of two versions the later wins. */
#include "documents/catalog/catalog.h"

void documents_put_catalog(struct documents *documents, struct buffer *known, struct buffer *out)
{
    struct published_catalog *published = &documents->published;
    struct buffer held = {0};
    pthread_rwlock_rdlock(&published->lock);
    buffer_set(&held, buffer_slice(&published->held));
    topology_put(out, &published->topology);
    put_sized(out, buffer_slice(&held));
    put_varint(out, published->last_resource);
    put_varint(out, published->last_creator);
    struct resource_list all = directory_list(&published->directory, ANY_PARENT);
    pthread_rwlock_unlock(&published->lock);

    struct buffer part = {0};
    for (size_t i = 0; i < all.count; i++) {
        put_varint(&part, all.members[i]->number - (i > 0 ? all.members[i - 1]->number : 0));
    }
    put_sized(out, buffer_slice(&part));
    for (size_t i = 0; i < all.count; i++) {
        if (!vector_covers(buffer_slice(known), all.members[i]->version)) {
            part.len = 0;
            resource_put(&part, all.members[i]);
            put_sized(out, buffer_slice(&part));
        }
    }
    vector_join(known, buffer_slice(&held));
    buffer_free(&part);
    buffer_free(&held);
    resource_list_free(&all);
}

enum rc catalog_merge_topology(struct turn *turn, const struct topology *topology, struct err *err)
{
    struct topology *own = &((struct documents *)turn->tenant)->catalog.topology;
    if (topology->account_id != own->account_id) {
        return err_set(err, RC_FORBIDDEN, "that region belongs to another account");
    }
    if (topology_merge(own, topology)) {
        catalog_touch(turn);
    }
    return RC_OK;
}

struct sent_catalog {
    struct topology topology;
    struct slice held;
    uint32_t last_resource;
    uint32_t last_creator;
    struct slice gaps;
    struct resource_list changed; /* Parents come before their children. */
};

static enum rc take_catalog(struct slice bytes, struct sent_catalog *out, struct err *err)
{
    struct reader reader = {.rest = bytes};
    topology_take(&reader, &out->topology);
    out->held = take_sized(&reader);
    out->last_resource = (uint32_t)take_below(&reader, MAX_RESOURCE_NUMBER + 1);
    out->last_creator = (uint32_t)take_below(&reader, MAX_REGIONS);
    out->gaps = take_sized(&reader);
    while (reader.rest.len > 0 && !reader.failed) {
        struct resource *resource = NULL;
        TRY(resource_take(take_sized(&reader), &resource, err));
        resource_list_add(&out->changed, resource);
    }
    return reader.failed ? err_set(err, RC_INVALID, "another region's catalog is malformed")
                         : RC_OK;
}

/* The gaps that a hub leaves make this all but impossible, and it must never mix two containers. */
static enum rc check_numbers(const struct catalog *catalog, const struct sent_catalog *sent,
                             struct err *err)
{
    for (size_t i = 0; i < sent->changed.count; i++) {
        const struct resource *theirs = sent->changed.members[i];
        const struct resource *ours = directory_find(&catalog->working, theirs->number);
        if (ours && (ours->kind != theirs->kind ||
                     version_name_compare(ours->created, theirs->created) != 0)) {
            return err_set(err, RC_EXISTS,
                           "'%s' here and '%s' in another region have the same resource id; delete "
                           "one of them",
                           ours->settings.name.ptr, theirs->settings.name.ptr);
        }
    }
    return RC_OK;
}

static void remove_deleted(struct turn *turn, const struct sent_catalog *sent)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    struct resource_list all = directory_list(&catalog->working, ANY_PARENT);
    struct reader gaps = {.rest = sent->gaps};
    uint64_t theirs = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct resource *ours = all.members[i];
        while (theirs < ours->number && gaps.rest.len > 0 && !gaps.failed) {
            theirs += take_varint(&gaps);
        }
        if (theirs != ours->number && vector_covers(sent->held, ours->created) &&
            directory_find(&catalog->working, ours->number)) {
            catalog_remove(turn, ours);
        }
    }
    resource_list_free(&all);
}

static bool is_wanted(const struct catalog *catalog, const struct resource *theirs)
{
    const struct resource *ours = directory_find(&catalog->working, theirs->number);
    if (ours) {
        return version_name_compare(theirs->version, ours->version) > 0;
    }
    return !vector_covers(buffer_slice(&catalog->progress.held), theirs->created) &&
           (theirs->parent == ACCOUNT_NUMBER || directory_find(&catalog->working, theirs->parent));
}

static enum rc store_changed(struct turn *turn, const struct sent_catalog *sent, struct err *err)
{
    struct documents *documents = turn->tenant;
    for (size_t i = 0; i < sent->changed.count; i++) {
        struct resource *theirs = sent->changed.members[i];
        if (!is_wanted(&documents->catalog, theirs)) {
            continue;
        }
        if (theirs->ranges) {
            catalog_place_ranges(documents, theirs);
            TRY(catalog_attach_ranges(documents, theirs, err));
        }
        catalog_store(turn, theirs);
    }
    return RC_OK;
}

static enum rc merge(struct turn *turn, const struct sent_catalog *sent, struct err *err)
{
    struct catalog *catalog = &((struct documents *)turn->tenant)->catalog;
    TRY(check_numbers(catalog, sent, err));
    TRY(catalog_merge_topology(turn, &sent->topology, err));
    if (!vector_includes(buffer_slice(&catalog->progress.held), sent->held)) {
        remove_deleted(turn, sent);
        if (store_changed(turn, sent, err) != RC_OK) {
            return turn_fail(turn, err);
        }
        vector_join(&catalog->progress.held, sent->held);
        if (sent->last_resource > catalog->last_resource) {
            catalog->last_resource = sent->last_resource;
            catalog->last_creator = sent->last_creator;
        }
        catalog_touch(turn);
    }
    progress_note_report(&catalog->progress, sent->topology.own, sent->held);
    catalog->heard_from |= (uint16_t)(1U << sent->topology.own);
    return RC_OK;
}

enum rc catalog_merge(struct turn *turn, struct slice catalog, struct err *err)
{
    struct sent_catalog *sent = ARENA_NEW(&turn->arena, struct sent_catalog);
    enum rc rc = take_catalog(catalog, sent, err);
    if (rc == RC_OK) {
        rc = merge(turn, sent, err);
    }
    resource_list_free(&sent->changed);
    return rc;
}
