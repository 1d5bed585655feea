/* entities.c: requests about queues, topics, subscriptions, hubs and consumer groups. */
#include "servicebus/atom/entity_xml.h"
#include "servicebus/atom/forwarding.h"
#include "servicebus/atom/layouts.h"
#include "servicebus/atom/reply.h"

struct entity_job {
    const struct atom_call *call;
    struct entity_op entity;
};

struct list_job {
    const struct atom_call *call;
    struct list_op list;
};

static void write_entry(const struct atom_call *call, struct entity_description *entity)
{
    struct entry_head head = {
        .entity = entity->name,
        .title = entity->name.name,
        .created_ms = entity->created_ms,
        .updated_ms = entity->updated_ms,
    };
    if (entity_kind_has_parent(entity->kind)) {
        head.title = entity->name.subscription;
    }
    forwarding_to_urls(call, &entity->settings);
    atom_open_entry(call, &head);
    entity_xml_write(&call->exchange->body, entity);
    atom_close_entry(call);
}

static void on_administered(struct shard_op *op)
{
    struct entity_job *job = CONTAINER_OF(op, struct entity_job, entity.op);
    const struct atom_call *call = job->call;
    if (op->err.code == RC_OK && call->action != ADMINISTER_DELETE) {
        write_entry(call, &job->entity.description);
    }
    arena_free(&job->entity.arena);

    if (op->err.code == RC_NOT_FOUND && call->action == ADMINISTER_DESCRIBE &&
        !call->resource.entity.subscription.ptr) {
        /* This is how Azure says that there is no such entity. Go's SDKs check the title. */
        atom_open_feed(call, "Publicly Listed Services", NULL);
        atom_reply_with_feed(call, &(struct err){RC_OK});
    } else {
        atom_reply_with_entry(call, &op->err);
    }
}

/* In Azure, hubs and queues never share a namespace, so a Service Bus SDK knows nothing of hubs: it
 * would fail to parse one, and its "delete queue" would delete one. Only its user agent tells it
 * apart, with a word such as "azsdk-js-azureservicebus/7.9.5". */
static bool is_from_service_bus_sdk(const struct atom_call *call)
{
    struct slice agent = http_header(call->exchange->request, "user-agent");
    while (agent.len > 0) {
        struct slice product = slice_cut(&agent, ' ');
        product = slice_cut(&product, '/');
        if (slice_strip_prefix(&product, "azsdk-") &&
            (slice_strip_suffix(&product, "servicebus") ||
             slice_strip_suffix(&product, "servicebusmanagementclient"))) {
            return true;
        }
    }
    return false;
}

enum rc atom_administer_entity(struct atom_call *call, struct err *err)
{
    struct entity_job *job = ARENA_NEW(&call->exchange->arena, struct entity_job);
    struct entity_op *entity = &job->entity;
    job->call = call;
    entity->action = call->action;
    entity->name = call->resource.entity;
    entity->overlooks_hubs = is_from_service_bus_sdk(call);
    if (call->description) {
        TRY(entity_xml_read(call->description, &call->exchange->arena, entity, err));
        TRY(forwarding_to_names(call, &entity->settings, err));
    }
    broker_administer(atom_prepare(call, &entity->op, on_administered), entity);
    return RC_OK;
}

static void on_listed(struct shard_op *op)
{
    struct list_job *job = CONTAINER_OF(op, struct list_job, list.op);
    struct list_op *list = &job->list;
    if (op->err.code == RC_OK) {
        atom_open_feed(job->call, layout_of(list->kind)->feed_title, &list->page);
        for (size_t i = 0; i < list->page.count; i++) {
            write_entry(job->call, &list->entities[i]);
        }
    }
    arena_free(&list->arena);
    atom_reply_with_feed(job->call, &op->err);
}

enum rc atom_list_entities(struct atom_call *call, struct err *err)
{
    struct list_job *job = ARENA_NEW(&call->exchange->arena, struct list_job);
    struct list_op *list = &job->list;
    job->call = call;
    list->kind = call->resource.listed;
    list->topic = call->resource.entity.name;
    TRY(atom_read_page(call, &list->page, err));
    broker_list(atom_prepare(call, &list->op, on_listed), list);
    return RC_OK;
}
