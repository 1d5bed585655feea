/* pairing.c: pairs, promotes and unpairs namespaces. */
#include "server/api/areas.h"

static enum rc read_order(struct api_request request, struct pair_order *order, struct err *err)
{
    static const char *const paths[PAIR_DEEDS] = {"/pair", "/promote", "/unpair", "/forget-keys"};
    struct http_exchange *exchange = request.exchange;
    while (order->deed < PAIR_DEEDS && !api_is(request, HTTP_POST, paths[order->deed])) {
        order->deed++;
    }
    if (order->deed == PAIR_DEEDS) {
        return api_refuse_route(exchange->request, err);
    }
    TRY(api_parameter(exchange, "namespace", &order->space, err));
    TRY(api_parameter(exchange, "to", &order->partner, err));
    TRY(api_flag(exchange, "definitionsOnly", &order->definitions_only, err));
    TRY(api_flag(exchange, "overwrite", &order->overwrites, err));
    TRY(api_flag(exchange, "force", &order->is_forced, err));
    if (order->deed == DEED_PAIR && !order->partner.ptr) {
        return err_set(err, RC_INVALID, "to must name the region that is to be passive");
    }
    return RC_OK;
}

enum rc answer_pairing(struct server *server, struct api_request request, struct err *err)
{
    struct pair_order order = {0};
    struct slice region;
    TRY(read_order(request, &order, err));
    TRY(api_parameter(request.exchange, "region", &region, err));
    TRY(regions_order_pair(server->regions, region, order, err));
    regions_write_status(server->regions, &request.exchange->body);
    return RC_OK;
}
