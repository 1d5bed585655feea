/* xml.h: a small XML document as a tree, and text on its way into one. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define XML_WHITE_SPACE " \t\r\n"

/* Names are without their prefixes, which differ between SDKs, and are followed by a NUL. */
struct xml_attribute {
    struct slice name;
    struct slice value;
    struct xml_attribute *next;
};

struct xml_element {
    struct slice name;
    struct slice text;                /* Of an element without children. */
    struct xml_attribute *attributes; /* Without those that declare namespaces. */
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

/* Absent if there is none. */
struct slice xml_attribute(const struct xml_element *element, const char *name);

/* "b" for "a:b" or "b". */
struct slice xml_local_name(struct slice name);

/* Appends text, escaped for an element or a quoted attribute. What XML cannot hold at all, such as
 * a control character or malformed UTF-8, becomes U+FFFD. */
void xml_write_text(struct buffer *out, struct slice text);

/* Appends <name>text</name>. */
void xml_write_element(struct buffer *out, const char *name, struct slice text);
