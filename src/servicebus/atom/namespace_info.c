/* namespace_info.c: answers GET /$namespaceinfo. */
#include "servicebus/atom/elements.h"
#include "servicebus/atom/reply.h"

enum rc atom_describe_namespace(struct atom_call *call, struct err *err)
{
    (void)err;
    const struct namespace *space = call->grant.space;
    struct buffer *out = &call->exchange->body;
    struct entry_head head = {
        .entity.name = SLICE("$namespaceinfo"),
        .title = space->name,
        .created_ms = space->created_ms,
        .updated_ms = space->created_ms,
    };
    atom_open_entry(call, &head);
    element_open_description(out, "NamespaceInfo");
    element_write_date(out, "CreatedTime", head.created_ms);
    /* In Azure, it is the premium tier that has messaging units. */
    if (space->throttle.units > 0) {
        xml_write_element(out, "MessagingSKU", SLICE("Premium"));
        element_write_number(out, "MessagingUnits", space->throttle.units);
    } else {
        xml_write_element(out, "MessagingSKU", SLICE("Standard"));
    }
    element_write_date(out, "ModifiedTime", head.updated_ms);
    xml_write_element(out, "Name", space->name);
    xml_write_element(out, "NamespaceType", SLICE("Messaging"));
    buffer_text(out, "</NamespaceInfo>");
    atom_close_entry(call);
    atom_reply_with_entry(call, &(struct err){RC_OK});
    return RC_OK;
}
