/* documents.c: the Cosmos DB REST API, with the operator's key in place of a signature. */
#include "server/api/areas.h"

enum rc answer_documents(struct server *server, struct api_request request, struct err *err)
{
    (void)err;
    api_hand_over(request, &server->cosmos.trusting);
    return RC_OK;
}
