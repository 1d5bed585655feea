#include "servicebus/atom/forwarding.h"

/* Ports are not compared: a namespace has several, and some SDKs leave them out. */
static bool is_own_host(const struct atom_call *call, struct slice host)
{
    const struct namespace *named = namespace_of_host(call->namespaces, host);
    if (named) {
        return named == call->grant.space;
    }
    return slice_equal_nocase(host, host_of_address(call->origin));
}

static enum rc read_name(const struct atom_call *call, struct slice address, struct slice *name,
                         struct err *err)
{
    if (slice_has_any(address, "?#@")) {
        return err_set(err, RC_INVALID, "'%.*s' must be the name or the plain URL of an entity",
                       SLICE_ARG(address));
    }
    struct slice host = host_of_address(address);
    if (host.ptr && !is_own_host(call, host)) {
        return err_set(err, RC_INVALID, "'%.*s' is not in this namespace", SLICE_ARG(address));
    }
    *name = path_of_address(address);
    return entity_name_check(ENTITY_QUEUE, *name, err);
}

/* As in Azure, the target needs the right Manage too. A request's own token often covers only the
 * source, so SDKs send another in the header. */
static enum rc authorize(const struct atom_call *call, struct slice name, const char *header,
                         struct err *err)
{
    unsigned rights = grant_rights(&call->grant, name);
    struct slice token = http_header(call->exchange->request, header);
    if (!(rights & RIGHT_MANAGE) && token.ptr) {
        struct grant grant;
        TRY(sas_verify(call->namespaces, token, name, clock_wall_ms(), &grant, err));
        rights = grant.space == call->grant.space ? grant_rights(&grant, name) : 0;
    }
    if (!(rights & RIGHT_MANAGE)) {
        return err_set(err, RC_UNAUTHORIZED, "no token gives the right Manage over '%.*s'",
                       SLICE_ARG(name));
    }
    return RC_OK;
}

static enum rc to_name(const struct atom_call *call, const char *setting, const char *header,
                       struct slice *target, struct err *err)
{
    struct slice address = slice_trim(*target, XML_WHITE_SPACE);
    if (address.len > 0 && (read_name(call, address, target, err) != RC_OK ||
                            authorize(call, *target, header, err) != RC_OK)) {
        return err_wrap(err, "%s", setting);
    }
    return RC_OK;
}

enum rc forwarding_to_names(const struct atom_call *call, struct entity_settings *settings,
                            struct err *err)
{
    TRY(to_name(call, "ForwardTo", "servicebussupplementaryauthorization", &settings->forward_to,
                err));
    return to_name(call, "ForwardDeadLetteredMessagesTo", "servicebusdlqsupplementaryauthorization",
                   &settings->forward_dead_letters_to, err);
}

/* Not sb://, which Java's SDK does not take for a URL when it sends the setting back. */
static void to_url(const struct atom_call *call, struct slice *target)
{
    if (target->len > 0) {
        char *url = mem_printf("%s/%.*s", call->origin.ptr, SLICE_ARG(*target));
        *target = arena_copy(&call->exchange->arena, slice_from(url));
        free(url);
    }
}

void forwarding_to_urls(const struct atom_call *call, struct entity_settings *settings)
{
    to_url(call, &settings->forward_to);
    to_url(call, &settings->forward_dead_letters_to);
}
