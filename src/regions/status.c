/* status.c: how each region is, in its own words. */
#include "base/thread.h"
#include "regions/state.h"
#include "json/json.h"

static void write_flag(struct buffer *out, const char *name, bool flag)
{
    json_write_name(out, name);
    buffer_text(out, flag ? "true" : "false");
}

static void write_number(struct buffer *out, const char *name, uint64_t number)
{
    json_write_name(out, name);
    buffer_decimal(out, number);
}

static void write_text(struct buffer *out, const char *name, const char *text)
{
    json_write_name(out, name);
    json_write_string(out, slice_from(text));
}

static void write_links(struct buffer *out, const struct topology *topology,
                        const struct link_survey *survey)
{
    uint32_t members[MAX_REGIONS];
    size_t count = topology_list(topology, members);
    uint64_t lag_ms = 0;
    json_write_name(out, "links");
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        const struct link_state *link = &survey->links[members[i]];
        if (members[i] != topology->own) {
            json_write_separator(out);
            buffer_byte(out, '{');
            write_text(out, "from", topology->members[members[i]].name);
            write_flag(out, "connected", link->is_connected);
            write_number(out, "lagMs", link->lag_ms);
            buffer_byte(out, '}');
            lag_ms = max_u64(lag_ms, link->lag_ms);
        }
    }
    buffer_byte(out, ']');
    write_number(out, "lagMs", lag_ms);
}

static void write_drill(struct buffer *out, const struct drill *drill, uint64_t now_ms)
{
    write_flag(out, "isolated", drill->is_isolated);
    write_flag(out, "failed", drill->is_failed);
    write_number(out, "delayMs", drill->delay_ms);
    json_write_name(out, "fault");
    if (drill->fault == FAULT_NONE || drill->fault_until_ms <= now_ms) {
        buffer_text(out, "null");
        return;
    }
    buffer_byte(out, '{');
    write_text(out, "kind", injected_fault_name(drill->fault));
    json_write_name(out, "rate");
    json_write(out, &(struct json){JSON_NUMBER, .number = (double)drill->fault_rate / WHOLE_RATE});
    write_number(out, "latencyMs", drill->latency_ms);
    write_number(out, "secondsLeft", (drill->fault_until_ms - now_ms + SECOND_MS - 1) / SECOND_MS);
    buffer_byte(out, '}');
}

static void write_pairing(struct buffer *out, const struct side *side,
                          const struct pair_report *report)
{
    json_write_separator(out);
    buffer_text(out, "{\"namespace\":");
    json_write_string(out, side->space->name);
    write_flag(out, "default", side->space == side->namespaces->items);
    write_text(out, "role", pair_role_name(report->terms.role));
    write_text(out, "partner", report->partner);
    write_flag(out, "definitionsOnly", report->terms.definitions_only);
    write_flag(out, "connected", report->is_connected);
    write_flag(out, "copying", report->is_copying);
    write_flag(out, "promotable", report->is_promotable);
    write_number(out, "lagMs", report->lag_ms);
    write_number(out, "lagMessages", report->lag.messages);
    write_number(out, "lagEvents", report->lag.events);
    buffer_byte(out, '}');
}

static enum rc write_pairings(struct buffer *out, struct side side, struct err *err)
{
    json_write_name(out, "pairings");
    buffer_byte(out, '[');
    for (size_t i = 0; i < side.namespaces->count; i++) {
        struct pair_report report;
        side.space = &side.namespaces->items[i];
        if (broker_role(side.space->broker) != ROLE_UNPAIRED) {
            TRY(side_report(&side, &report, err));
            write_pairing(out, &side, &report);
        }
    }
    buffer_byte(out, ']');
    return RC_OK;
}

/* The answer is a JSON object. */
enum rc serve_status(struct regions *regions, struct reader request, struct buffer *answer,
                     struct err *err)
{
    (void)request;
    struct topology topology;
    struct link_survey survey;
    TRY(documents_survey_links(regions->documents, SLICE_NONE, &survey, err));
    documents_topology(regions->documents, &topology);
    buffer_byte(answer, '{');
    write_links(answer, &topology, &survey);
    write_drill(answer, &topology.drill, documents_host(regions->documents)->wall_ms());
    TRY(write_pairings(answer, regions->backend.side, err));
    buffer_byte(answer, '}');
    return RC_OK;
}

/* Each on a thread of its own, so that the waits for silent regions do not add up. */
struct inquiry {
    struct regions *regions;
    uint32_t member;
    pthread_t thread;
    struct buffer answer;
    struct err err;
};

static void *inquire(void *context)
{
    struct inquiry *inquiry = context;
    inquiry->err.code = call_member(inquiry->regions, inquiry->member, CALL_STATUS, SLICE_NONE,
                                    &inquiry->answer, &inquiry->err);
    return NULL;
}

static void write_region(struct buffer *out, const struct topology *topology,
                         const struct inquiry *inquiry)
{
    struct region_view view = topology_view(topology);
    uint32_t number = inquiry->member;
    const struct member *member = &topology->members[number];
    json_write_separator(out);
    buffer_byte(out, '{');
    write_text(out, "region", member->name);
    write_text(out, "state", member_state_name(number == view.own ? view.state : member->state));
    write_flag(out, "hub", number == view.hub);
    write_flag(out, "here", number == view.own);
    write_text(out, "endpoint", member->endpoint);
    write_flag(out, "reachable", inquiry->err.code == RC_OK);
    if (inquiry->err.code == RC_OK) {
        buffer_byte(out, ',');
        buffer_append(out, slice_after(buffer_slice(&inquiry->answer), 1));
    } else {
        write_text(out, "error", inquiry->err.text);
        buffer_text(out, ",\"lagMs\":null}");
    }
}

void regions_write_status(struct regions *regions, struct buffer *out)
{
    struct topology topology;
    uint32_t members[MAX_REGIONS];
    documents_topology(regions->documents, &topology);
    size_t count = topology_list(&topology, members);
    if (!member_replicates(&topology.members[topology.own])) {
        members[count++] = topology.own;
    }
    struct inquiry inquiries[MAX_REGIONS];
    for (size_t i = 0; i < count; i++) {
        inquiries[i] = (struct inquiry){regions, members[i]};
        thread_start(&inquiries[i].thread, inquire, &inquiries[i]);
    }
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        pthread_join(inquiries[i].thread, NULL);
        write_region(out, &topology, &inquiries[i]);
        buffer_free(&inquiries[i].answer);
    }
    buffer_byte(out, ']');
}
