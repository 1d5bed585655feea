/* xml.h: a small XML document as a tree, and text on its way into one. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct xml_element {
    struct slice name; /* Without its prefix, which differs between SDKs. */
    struct slice text; /* Of an element without children. */
    struct xml_element *parent;
    struct xml_element *first_child;
    struct xml_element *last_child;
    struct xml_element *next;
};

/* The tree lives in the arena. Refuses a document type declaration, and so any entities. */
enum rc xml_parse(struct slice text, struct arena *arena, struct xml_element **root,
                  struct err *err);

/* NULL if there is none, or `parent` is NULL. */
const struct xml_element *xml_child(const struct xml_element *parent, const char *name);

/* Appends text, escaped for an element or a quoted attribute. */
void xml_write_text(struct buffer *out, struct slice text);

/* Appends <name>text</name>. */
void xml_write_element(struct buffer *out, const char *name, struct slice text);
