/* administration.c: Service Bus's administration API, with the operator's key in place of a token.
 */
#include "server/api/areas.h"

enum rc answer_administration(struct server *server, struct api_request request, struct err *err)
{
    (void)err;
    api_hand_over(request, &server->servicebus.trusting);
    return RC_OK;
}
