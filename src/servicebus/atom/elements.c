#include "servicebus/atom/elements.h"

#include "base/clock.h"

static enum rc refuse_text(const struct xml_element *parent, struct err *err)
{
    if (slice_trim(parent->text, XML_WHITE_SPACE).len > 0) {
        return err_set(err, RC_INVALID, "%.*s must hold elements, not text",
                       SLICE_ARG(parent->name));
    }
    return RC_OK;
}

static enum rc refuse_child(const struct xml_element *child, struct err *err)
{
    return err_unsupported(err, "%.*s in %.*s", SLICE_ARG(child->name),
                           SLICE_ARG(child->parent->name));
}

enum rc element_fields(const struct xml_element *parent, const char *const *names, size_t count,
                       const struct xml_element **found, struct err *err)
{
    for (size_t i = 0; i < count; i++) {
        found[i] = NULL;
    }
    for (const struct xml_element *child = parent->first_child; child; child = child->next) {
        if (slice_is(xml_attribute(child, "nil"), "true")) {
            continue;
        }
        size_t i = 0;
        while (i < count && !slice_is(child->name, names[i])) {
            i++;
        }
        if (i == count) {
            return refuse_child(child, err);
        }
        if (found[i]) {
            return err_set(err, RC_INVALID, "%s is given twice", names[i]);
        }
        found[i] = child;
    }
    return refuse_text(parent, err);
}

enum rc element_check_list(const struct xml_element *list, const char *item_name, struct err *err)
{
    if (!list) {
        return RC_OK;
    }
    for (const struct xml_element *item = list->first_child; item; item = item->next) {
        if (!slice_is(item->name, item_name)) {
            return refuse_child(item, err);
        }
    }
    return refuse_text(list, err);
}

enum rc element_text(const struct xml_element *element, struct slice *out, struct err *err)
{
    *out = element ? element->text : SLICE_NONE;
    if (element && element->first_child) {
        return err_set(err, RC_INVALID, "%.*s must hold text, not elements",
                       SLICE_ARG(element->name));
    }
    return RC_OK;
}

enum rc element_word(const struct xml_element *element, struct slice *out, struct err *err)
{
    TRY(element_text(element, out, err));
    *out = slice_trim(*out, XML_WHITE_SPACE);
    return RC_OK;
}

enum rc element_check_fixed(const struct xml_element *element, const char *value, struct err *err)
{
    struct slice word;
    TRY(element_word(element, &word, err));
    if (element && word.len > 0 && !slice_is_nocase(word, value)) {
        return err_unsupported(err, "a value of %.*s other than %s", SLICE_ARG(element->name),
                               value);
    }
    return RC_OK;
}

struct slice element_type(const struct xml_element *element)
{
    return xml_local_name(xml_attribute(element, "type"));
}

void element_open_description(struct buffer *out, const char *name)
{
    buffer_printf(
        out,
        "<%s xmlns=\"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect\""
        " xmlns:i=\"http://www.w3.org/2001/XMLSchema-instance\">",
        name);
}

void element_write_number(struct buffer *out, const char *name, uint64_t number)
{
    buffer_printf(out, "<%s>", name);
    buffer_decimal(out, number);
    buffer_printf(out, "</%s>", name);
}

void element_write_date(struct buffer *out, const char *name, uint64_t wall_ms)
{
    buffer_printf(out, "<%s>", name);
    clock_write_iso_date(out, wall_ms);
    buffer_printf(out, "</%s>", name);
}
