#include "xml/xml.h"

#include <expat.h>

enum {
    MAX_DEPTH = 32
};

struct tree_builder {
    XML_Parser parser;
    struct arena *arena;
    struct xml_element *current;
    struct buffer text;
    int depth;
    const char *refusal;
};

static void refuse(struct tree_builder *builder, const char *cause)
{
    builder->refusal = cause;
    XML_StopParser(builder->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct tree_builder *builder = context;
    struct xml_element *element = ARENA_NEW(builder->arena, struct xml_element);
    const char *colon = strrchr(name, ':');
    element->name = arena_copy(builder->arena, slice_from(colon ? colon + 1 : name));

    struct xml_element *parent = builder->current;
    element->parent = parent;
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
    parent->last_child = element;
    builder->current = element;
    builder->text.len = 0;
    if (++builder->depth > MAX_DEPTH) {
        refuse(builder, "elements are nested too deeply");
    }
}

static void on_text(void *context, const char *text, int len)
{
    buffer_append(&((struct tree_builder *)context)->text, slice_of(text, (size_t)len));
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct tree_builder *builder = context;
    if (!builder->current->first_child) {
        builder->current->text = arena_copy(builder->arena, buffer_slice(&builder->text));
    }
    builder->current = builder->current->parent;
    builder->depth--;
}

static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name;
    (void)system_id;
    (void)public_id;
    (void)has_subset;
    refuse(context, "document type declarations are not allowed");
}

enum rc xml_parse(struct slice text, struct arena *arena, struct xml_element **root,
                  struct err *err)
{
    struct xml_element *document = ARENA_NEW(arena, struct xml_element);
    struct tree_builder builder = {mem_require(XML_ParserCreate(NULL)), arena, document};
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);

    enum rc rc = RC_OK;
    if (XML_Parse(builder.parser, text.ptr, (int)text.len, XML_TRUE) != XML_STATUS_OK) {
        rc = err_set(err, RC_INVALID, "malformed XML at line %lu, column %lu: %s",
                     XML_GetCurrentLineNumber(builder.parser),
                     XML_GetCurrentColumnNumber(builder.parser) + 1,
                     builder.refusal ? builder.refusal
                                     : XML_ErrorString(XML_GetErrorCode(builder.parser)));
    }
    XML_ParserFree(builder.parser);
    buffer_free(&builder.text);
    *root = document->first_child;
    return rc;
}

const struct xml_element *xml_child(const struct xml_element *parent, const char *name)
{
    const struct xml_element *child = parent ? parent->first_child : NULL;
    while (child && !slice_is(child->name, name)) {
        child = child->next;
    }
    return child;
}

void xml_write_text(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        switch (text.ptr[i]) {
        case '&':
            buffer_text(out, "&amp;");
            break;
        case '<':
            buffer_text(out, "&lt;");
            break;
        case '>':
            buffer_text(out, "&gt;");
            break;
        case '"':
            buffer_text(out, "&quot;");
            break;
        case '\r':
            buffer_text(out, "&#13;");
            break;
        default:
            buffer_byte(out, (uint8_t)text.ptr[i]);
        }
    }
}

void xml_write_element(struct buffer *out, const char *name, struct slice text)
{
    buffer_printf(out, "<%s>", name);
    xml_write_text(out, text);
    buffer_printf(out, "</%s>", name);
}
