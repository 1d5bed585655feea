/* form.h: how an op on a blob travels between nodes. Private to this folder. */
#pragma once

#include "shard/courier.h"

extern const struct op_form blob_form;
