/* region_api.h: the part of the operations API that is about regions. It blocks. */
#pragma once

#include "operations/service.h"
#include "regions/regions.h"

enum rc region_api_answer(struct regions *regions, struct api_request request, struct err *err);

/* Appends a JSON object of what `serve --join` needs. */
void region_api_write_invitation(struct documents *documents, struct buffer *out);
