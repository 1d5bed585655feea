#include "servicebus/atom/access_xml.h"

#include "base/encoding.h"
#include "base/random.h"
#include "servicebus/atom/elements.h"

#define RULE_TYPE "SharedAccessAuthorizationRule"
#define ONLY_CLAIM_TYPE "SharedAccessKey"
#define ONLY_CLAIM_VALUE "None"

enum {
    KEY_BYTES = 32 /* The .NET SDK reads no key of another size. */
};

enum field {
    CLAIM_TYPE,
    CLAIM_VALUE,
    RIGHTS,
    CREATED_TIME, /* Only a server sets these two. */
    MODIFIED_TIME,
    KEY_NAME,
    PRIMARY_KEY,
    SECONDARY_KEY,
    FIELDS
};

static const char *const field_names[FIELDS] = {
    "ClaimType",    "ClaimValue", "Rights",     "CreatedTime",
    "ModifiedTime", "KeyName",    "PrimaryKey", "SecondaryKey",
};

static const struct {
    const char *name;
    enum right right;
} right_names[] = {{"Manage", RIGHT_MANAGE}, {"Send", RIGHT_SEND}, {"Listen", RIGHT_LISTEN}};

static enum rc add_right(const struct xml_element *element, unsigned *rights, struct err *err)
{
    struct slice name;
    TRY(element_word(element, &name, err));
    for (size_t i = 0; i < COUNT_OF(right_names); i++) {
        if (slice_is_nocase(name, right_names[i].name)) {
            *rights |= right_names[i].right;
            return RC_OK;
        }
    }
    return err_set(err, RC_INVALID, "AccessRights must be Manage, Send or Listen, and is '%.*s'",
                   SLICE_ARG(name));
}

static enum rc read_rights(const struct xml_element *list, unsigned *rights, struct err *err)
{
    TRY(element_check_list(list, "AccessRights", err));
    *rights = 0;
    for (const struct xml_element *item = list ? list->first_child : NULL; item;
         item = item->next) {
        TRY(add_right(item, rights, err));
    }
    return RC_OK;
}

static enum rc read_key(const struct xml_element *element, struct arena *arena, struct slice *key,
                        struct err *err)
{
    TRY(element_word(element, key, err));
    if (key->len == 0) {
        char secret[KEY_BYTES];
        struct buffer text = {0};
        random_fill(secret, sizeof secret);
        base64_encode(&text, slice_of(secret, sizeof secret));
        *key = arena_copy(arena, buffer_slice(&text));
        buffer_free(&text);
    }
    return RC_OK;
}

static enum rc read_rule(const struct xml_element *element, struct arena *arena,
                         struct access_rule *out, struct err *err)
{
    struct slice type = element_type(element);
    if (type.len > 0 && !slice_is(type, RULE_TYPE)) {
        return err_unsupported(err, "an AuthorizationRule of type %.*s", SLICE_ARG(type));
    }
    const struct xml_element *fields[FIELDS];
    TRY(element_fields(element, field_names, FIELDS, fields, err));
    TRY(element_check_fixed(fields[CLAIM_TYPE], ONLY_CLAIM_TYPE, err));
    TRY(element_check_fixed(fields[CLAIM_VALUE], ONLY_CLAIM_VALUE, err));
    TRY(read_rights(fields[RIGHTS], &out->rights, err));
    TRY(element_word(fields[KEY_NAME], &out->name, err));
    TRY(read_key(fields[PRIMARY_KEY], arena, &out->primary_key, err));
    return read_key(fields[SECONDARY_KEY], arena, &out->secondary_key, err);
}

enum rc access_xml_read(const struct xml_element *list, struct arena *arena,
                        struct access_rules *out, struct err *err)
{
    TRY(element_check_list(list, "AuthorizationRule", err));
    out->count = 0;
    for (const struct xml_element *item = list->first_child; item; item = item->next) {
        if (out->count == MAX_ACCESS_RULES) {
            return err_set(err, RC_INVALID, "an entity may have %d AuthorizationRules",
                           MAX_ACCESS_RULES);
        }
        TRY(read_rule(item, arena, &out->rules[out->count++], err));
    }
    return RC_OK;
}

static void write_rule(struct buffer *out, const struct access_rule *rule)
{
    buffer_text(out, "<AuthorizationRule i:type=\"" RULE_TYPE "\">");
    xml_write_element(out, field_names[CLAIM_TYPE], SLICE(ONLY_CLAIM_TYPE));
    xml_write_element(out, field_names[CLAIM_VALUE], SLICE(ONLY_CLAIM_VALUE));
    buffer_text(out, "<Rights>");
    for (size_t i = 0; i < COUNT_OF(right_names); i++) {
        if (rule->rights & right_names[i].right) {
            xml_write_element(out, "AccessRights", slice_from(right_names[i].name));
        }
    }
    buffer_text(out, "</Rights>");
    xml_write_element(out, field_names[KEY_NAME], rule->name);
    xml_write_element(out, field_names[PRIMARY_KEY], rule->primary_key);
    if (rule->secondary_key.len > 0) {
        xml_write_element(out, field_names[SECONDARY_KEY], rule->secondary_key);
    }
    buffer_text(out, "</AuthorizationRule>");
}

void access_xml_write(struct buffer *out, const struct access_rules *access)
{
    buffer_text(out, "<AuthorizationRules>");
    for (size_t i = 0; i < access->count; i++) {
        write_rule(out, &access->rules[i]);
    }
    buffer_text(out, "</AuthorizationRules>");
}
