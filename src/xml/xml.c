#include "xml/xml.h"

#include <expat.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER "\uFFFD"

enum {
    MAX_DEPTH = 32,
    FIRST_NONCHARACTER = 0xFFFE,
    LAST_NONCHARACTER = 0xFFFF,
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

struct slice xml_local_name(struct slice name)
{
    if (slice_has_any(name, ":")) {
        slice_cut(&name, ':');
    }
    return name;
}

static void add_attribute(struct xml_element *element, struct slice name, struct slice value,
                          struct arena *arena)
{
    if (slice_is(name, "xmlns") || slice_starts_with(name, SLICE("xmlns:"))) {
        return;
    }
    struct xml_attribute *attribute = ARENA_NEW(arena, struct xml_attribute);
    attribute->name = arena_copy(arena, xml_local_name(name));
    attribute->value = arena_copy(arena, value);
    attribute->next = element->attributes;
    element->attributes = attribute;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct tree_builder *builder = context;
    struct xml_element *element = ARENA_NEW(builder->arena, struct xml_element);
    element->name = arena_copy(builder->arena, xml_local_name(slice_from(name)));
    for (const char **pair = attributes; *pair; pair += 2) {
        add_attribute(element, slice_from(pair[0]), slice_from(pair[1]), builder->arena);
    }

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

struct slice xml_attribute(const struct xml_element *element, const char *name)
{
    const struct xml_attribute *attribute = element->attributes;
    while (attribute && !slice_is(attribute->name, name)) {
        attribute = attribute->next;
    }
    return attribute ? attribute->value : SLICE_NONE;
}

/* NULL for a character that stands for itself. Malformed UTF-8 is negative. */
static const char *escape_of(int32_t character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\r':
        return "&#13;";
    case '\t':
    case '\n':
        return NULL;
    case FIRST_NONCHARACTER:
    case LAST_NONCHARACTER:
        return REPLACEMENT_CHARACTER;
    default:
        return character < ' ' ? REPLACEMENT_CHARACTER : NULL;
    }
}

void xml_write_text(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        int32_t character = 0;
        utf8proc_ssize_t width =
            utf8proc_iterate((const uint8_t *)text.ptr, (utf8proc_ssize_t)text.len, &character);
        struct slice bytes = slice_head(text, width < 0 ? 1 : (size_t)width);
        const char *escape = escape_of(character);
        buffer_append(out, escape ? slice_from(escape) : bytes);
        text = slice_after(text, bytes.len);
    }
}

void xml_write_element(struct buffer *out, const char *name, struct slice text)
{
    buffer_printf(out, "<%s>", name);
    xml_write_text(out, text);
    buffer_printf(out, "</%s>", name);
}
