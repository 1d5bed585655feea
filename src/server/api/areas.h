/* areas.h: the operations API. Each area answers the paths below its own, and is given the rest of
 * the path. All run on an operator's thread, and may block. Private to the server's folder. */
#pragma once

#include "server/state.h"

/* routes.c: finds the area. The context is the server. */
enum rc api_answer(void *context, struct api_request request, struct err *err);
struct executor *api_workers_for(void *context, const struct http_message *request);

/* audit.c */
enum deed api_deed_of(const struct http_message *request);

typedef enum rc api_area(struct server *server, struct api_request request, struct err *err);

api_area answer_administration;
api_area answer_audit;
api_area answer_backup;
api_area answer_cluster;
api_area answer_conflicts;
api_area answer_documents;
api_area answer_dead_letters;
api_area answer_deltas;
api_area answer_drain;
api_area answer_entities;
api_area answer_environment;
api_area answer_health;
api_area answer_invitation;
api_area answer_keys;
api_area answer_lag;
api_area answer_messages;
api_area answer_metrics;
api_area answer_namespaces;
api_area answer_outbox;
api_area answer_overview;
api_area answer_pairing;
api_area answer_placement;
api_area answer_regions;
api_area answer_restore;
api_area answer_workers;

/* environment.c: answers another region that has been asked for this one's environment. */
enum rc answer_region_for_environment(void *context, struct slice question, struct buffer *out,
                                      struct err *err);
