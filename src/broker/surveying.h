/* surveying.h: one step of a survey. Private to this folder. */
#pragma once

#include "broker/survey.h"

struct survey_op {
    struct shard_op op;
    uint64_t from_number;

    struct arena arena;
    struct surveyed_entity *entities;
    size_t count;
    uint64_t next_number; /* 0 after the last. */
};

void broker_survey_some(struct broker *broker, struct survey_op *step);
