#include "common/documents.h"

#include "common/program.h"

#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

const struct kind_names KINDS[KIND_COUNT] = {
    [KIND_ITEM] = {"item", "catalogItems", "lastUpdated", "CatalogItem", NULL},
    [KIND_COMMENT] = {"comment", "itemComments", "creationDate", "ItemComment", "AddComment"},
    [KIND_RATING] = {"rating", "itemRatings", "creationDate", "ItemRating", "AddRating"},
};

struct id id_new(void)
{
    uuid_t uuid;
    struct id id;
    uuid_generate_random(uuid);
    uuid_unparse_lower(uuid, id.text);
    return id;
}

bool id_parse(const char *text, struct id *out)
{
    uuid_t uuid;
    if (uuid_parse(text, uuid) != 0) {
        return false;
    }
    uuid_unparse_lower(uuid, out->text);
    return true;
}

const char *document_json(json_object *document)
{
    return json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);
}

const char *document_string(const json_object *document, const char *name)
{
    json_object *value = json_object_object_get(document, name);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

void document_set_string(json_object *document, const char *name, const char *text)
{
    json_object_object_add(document, name, allocated(json_object_new_string(text)));
}

void document_set_time(json_object *document, const char *name)
{
    struct timeval now;
    struct tm utc;
    gettimeofday(&now, NULL);
    gmtime_r(&now.tv_sec, &utc);

    char text[sizeof "2000-01-01T00:00:00.000000Z"];
    size_t length = strftime(text, sizeof text, "%FT%T", &utc);
    snprintf(text + length, sizeof text - length, ".%06ldZ", (long)now.tv_usec);
    document_set_string(document, name, text);
}

bool document_belongs(const json_object *document, struct reference reference)
{
    const char *owner = document_string(document, "catalogItemId");
    return reference.kind == KIND_ITEM || (owner && strcmp(owner, reference.item_id) == 0);
}
