/* rules.c: requests about a subscription's rules. */
#include "servicebus/atom/reply.h"
#include "servicebus/atom/rule_xml.h"

struct rule_job {
    const struct atom_call *call;
    struct rule_op rule;
};

struct list_job {
    const struct atom_call *call;
    struct rule_list_op list;
};

static void write_entry(const struct atom_call *call, const struct rule_definition *rule)
{
    struct entry_head head = {
        .entity = call->resource.entity,
        .part = rule->name,
        .title = rule->name,
        .created_ms = rule->created_ms,
        .updated_ms = rule->created_ms,
    };
    atom_open_entry(call, &head);
    rule_xml_write(&call->exchange->body, rule);
    atom_close_entry(call);
}

static void on_administered(struct shard_op *op)
{
    struct rule_job *job = CONTAINER_OF(op, struct rule_job, rule.op);
    if (op->err.code == RC_OK && job->call->action != ADMINISTER_DELETE) {
        write_entry(job->call, &job->rule.description);
    }
    arena_free(&job->rule.arena);
    atom_reply_with_entry(job->call, &op->err);
}

static enum rc read_rule(const struct atom_call *call, struct rule_definition *out, struct err *err)
{
    struct slice name = call->resource.part;
    if (!slice_is(call->description->name, "RuleDescription")) {
        return err_set(err, RC_INVALID, "expected a RuleDescription");
    }
    out->name = name.ptr ? name : SLICE(DEFAULT_RULE_NAME);
    TRY(rule_xml_read(call->description, &call->exchange->arena, out, err));
    if (name.ptr && !slice_equal_nocase(name, out->name)) {
        return err_set(err, RC_INVALID, "the rule's Name is '%.*s', but its path says '%.*s'",
                       SLICE_ARG(out->name), SLICE_ARG(name));
    }
    return RC_OK;
}

enum rc atom_administer_rule(struct atom_call *call, struct err *err)
{
    struct rule_job *job = ARENA_NEW(&call->exchange->arena, struct rule_job);
    struct rule_op *rule = &job->rule;
    job->call = call;
    rule->action = call->action;
    rule->subscription = call->resource.entity;
    rule->rule.name = call->resource.part;
    if (call->description) {
        TRY(read_rule(call, &rule->rule, err));
    }
    broker_administer_rule(atom_prepare(call, &rule->op, on_administered), rule);
    return RC_OK;
}

static void on_listed(struct shard_op *op)
{
    struct list_job *job = CONTAINER_OF(op, struct list_job, list.op);
    struct rule_list_op *list = &job->list;
    if (op->err.code == RC_OK) {
        atom_open_feed(job->call, "Rules", &list->page);
        for (size_t i = 0; i < list->page.count; i++) {
            write_entry(job->call, &list->rules[i]);
        }
    }
    arena_free(&list->arena);
    atom_reply_with_feed(job->call, &op->err);
}

enum rc atom_list_rules(struct atom_call *call, struct err *err)
{
    struct list_job *job = ARENA_NEW(&call->exchange->arena, struct list_job);
    struct rule_list_op *list = &job->list;
    job->call = call;
    list->subscription = call->resource.entity;
    TRY(atom_read_page(call, &list->page, err));
    broker_list_rules(atom_prepare(call, &list->op, on_listed), list);
    return RC_OK;
}
