/* elements.h: what all descriptions have in common as XML. Reading is strict, so that nothing a
 * client states is passed over. */
#pragma once

#include "xml/xml.h"

/* Sets found[i] to the child called names[i], or to NULL if it is missing or nil. Any order will
 * do. Refuses a child that has another name, or comes twice. */
enum rc element_fields(const struct xml_element *parent, const char *const *names, size_t count,
                       const struct xml_element **found, struct err *err);

/* Refuses children that have another name. Accepts NULL. */
enum rc element_check_list(const struct xml_element *list, const char *item_name, struct err *err);

/* Refuses an element that has children. The text of NULL is absent. */
enum rc element_text(const struct xml_element *element, struct slice *out, struct err *err);

/* The same, without the white space around it. */
enum rc element_word(const struct xml_element *element, struct slice *out, struct err *err);

/* For what has one possible value here: refuses any other. Accepts NULL and an empty element. */
enum rc element_check_fixed(const struct xml_element *element, const char *value, struct err *err);

/* Its i:type without a prefix. Empty if it has none. */
struct slice element_type(const struct xml_element *element);

/* The start tag of a reply's description, which declares the prefix "i". */
void element_open_description(struct buffer *out, const char *name);

void element_write_number(struct buffer *out, const char *name, uint64_t number);
void element_write_date(struct buffer *out, const char *name, uint64_t wall_ms);
