/* events.h: what the API asks of the worker, and how that is written as an event.
 * A document's events have its id as their partition key, so the worker gets them in order. */
#pragma once

#include "common/documents.h"
#include "holdfast.h"

/* Sending it again for the same id has no further effect. */
enum hf_code event_send_add(struct hf_sender *sender, struct reference reference,
                            json_object *document, struct hf_error *error);

enum hf_code event_send_delete(struct hf_sender *sender, struct reference reference,
                               struct hf_error *error);

/* The worker answers it by storing a document with that id among the probes. */
enum hf_code event_send_probe(struct hf_sender *sender, const char *id, struct hf_error *error);

enum event_type {
    EVENT_ADD,
    EVENT_DELETE,
    EVENT_PROBE,
};

struct event {
    enum event_type type;
    struct reference reference; /* A probe has only the id. */
    const char *requested_at;   /* Of a delete. */
    json_object *body;          /* Owns the text above. */
};

/* Gives HF_INVALID for what is no such event. Free the event even then. */
enum hf_code event_parse(const struct hf_message *message, struct event *out,
                         struct hf_error *error);
void event_free(struct event *event);
