/* documents.h: the three kinds of document, their ids and their times. */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <uuid.h>

enum kind {
    KIND_ITEM,
    KIND_COMMENT,
    KIND_RATING,
    KIND_COUNT,
};

struct kind_names {
    const char *noun;
    const char *container;
    const char *time_field; /* When the API accepted this version. */
    const char *type;       /* In events. */
    const char *add_action; /* Items have none, as the API stores them itself. */
};

extern const struct kind_names KINDS[KIND_COUNT];

/* Names a document. An item has its own id as `item_id`. The ids are borrowed. */
struct reference {
    enum kind kind;
    const char *item_id;
    const char *id;
};

/* A UUID in lower case. No other text of a client's goes into an id, a key or a header. */
struct id {
    char text[UUID_STR_LEN];
};

struct id id_new(void);
bool id_parse(const char *text, struct id *out);

/* The result lasts until the document is changed or released. */
const char *document_json(json_object *document);

/* NULL unless the document has a string of that name. */
const char *document_string(const json_object *document, const char *name);

void document_set_string(json_object *document, const char *name, const char *text);

/* Sets it to the present, in ISO 8601. Such times sort as text. */
void document_set_time(json_object *document, const char *name);

/* Under the partition key /id, a comment or rating is found whichever item it belongs to. */
bool document_belongs(const json_object *document, struct reference reference);
