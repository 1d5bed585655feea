/* syntax.h: a query as a tree. The parser builds it, and resolve.c binds its names in place. */
#pragma once

#include "json/json.h"

enum {
    MAX_QUERY_DEPTH = 512, /* Bounds every recursion over the tree. */
    MAX_JOINS = 10,
    MAX_QUOTED_BYTES = 40, /* Of a query's text in an error. */
};

/* The arguments of "%.*s" for a piece of a query that an error quotes. */
#define QUOTED(text) SLICE_ARG(slice_head((text), MAX_QUOTED_BYTES))

/* Bytes of the query's text. */
struct span {
    uint32_t start;
    uint32_t end;
};

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_PARAMETER, /* Resolving makes it a constant. */
    EXPR_ALIAS,
    EXPR_ITEM,
    EXPR_GROUP_KEY, /* Stands where the selection repeats a GROUP BY expression. */
    EXPR_AGGREGATE,
    EXPR_MEMBER,
    EXPR_INDEX,
    EXPR_ARRAY,
    EXPR_OBJECT,
    EXPR_CALL,
    EXPR_AND, /* AND and OR take any number of operands, so that long chains are shallow. */
    EXPR_OR,
    EXPR_NOT,
    EXPR_IN,
    EXPR_BETWEEN,
    EXPR_LIKE,
    EXPR_CONDITIONAL,
    EXPR_COALESCE,
    EXPR_CONCATENATE,
    EXPR_EQUAL,
    EXPR_NOT_EQUAL,
    EXPR_LESS,
    EXPR_LESS_OR_EQUAL,
    EXPR_GREATER,
    EXPR_GREATER_OR_EQUAL,
    EXPR_PLUS,
    EXPR_NEGATE,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_REMAINDER,
    EXPR_BIT_NOT,
    EXPR_BIT_AND,
    EXPR_BIT_OR,
    EXPR_BIT_XOR,
    EXPR_SHIFT_LEFT,
    EXPR_SHIFT_RIGHT,
    EXPR_SHIFT_RIGHT_UNSIGNED,
    EXPR_ROWS, /* A subquery: in FROM a source of rows, and elsewhere its only row. */
    EXPR_EXISTS,
    EXPR_ROW_ARRAY,
    EXPR_FIRST_ROW,
    EXPR_LAST_ROW,
};

struct expr {
    enum expr_kind kind;
    struct span span;
    uint32_t depth;

    struct expr *first; /* Operand. */
    struct expr *last;
    uint32_t count;
    struct expr *next;  /* Operand of the same parent. */
    struct slice label; /* As a column or an object's member. */
    bool descending;    /* As a sort key. */

    struct json value;
    struct slice name; /* Of a parameter, alias, member or function. */
    const struct function *function;
    const struct source *source; /* That an alias names. */
    struct select *select;
    uint32_t slot; /* Holds the value of an alias, group key or aggregate during a run. */
    const struct expr *next_aggregate;
};

/* What follows FROM or JOIN. */
struct source {
    struct expr *expr; /* A path or EXPR_ROWS. */
    struct slice alias;
    struct span span;
    bool iterates;        /* "alias IN ..." */
    bool reads_container; /* Its path starts at each item in turn. */
    uint32_t slot;
    const struct select *owner;
    struct source *next;
};

enum selection {
    SELECTION_STAR,
    SELECTION_VALUE,
    SELECTION_COLUMNS,
};

/* Clauses that were left out are NULL. Lists are arrays. */
struct select {
    bool distinct;
    enum selection selection;
    struct expr *value; /* Of a row, whatever the kind of selection. */
    struct source *sources;
    struct span from; /* The whole clause, with its JOINs. */
    struct expr *filter;
    struct expr *group_keys;
    struct expr *sort_keys;
    struct expr *top;
    struct expr *offset;
    struct expr *limit;

    /* Set by resolving. */
    bool outermost;
    bool reads_items; /* From the container: itself, or through the subquery after FROM. */
    uint32_t first_key_slot;
    const struct expr *aggregates;
    uint32_t aggregate_count;
};

static inline bool select_is_grouped(const struct select *select)
{
    return select->group_keys || select->aggregates;
}

/* Whether it must see all its input before its first row. The pager itself removes the repeats
 * from a sorted query. */
static inline bool select_gathers(const struct select *select)
{
    return select_is_grouped(select) || (select->distinct && !select->sort_keys);
}

/* Whether the selection is sure to drop nothing that passes the filter. */
static inline bool select_is_always_defined(const struct select *select)
{
    const struct expr *value = select->value;
    return value->kind == EXPR_ALIAS || value->kind == EXPR_ARRAY || value->kind == EXPR_OBJECT ||
           value->value.type != JSON_UNDEFINED;
}

/* The subquery after FROM, if that is where the items are read; otherwise NULL. */
static inline const struct select *select_feeder(const struct select *select)
{
    return select->reads_items ? select->sources->expr->select : NULL;
}

/* Calls `visit` with the root of each expression that a subquery may have. */
void select_visit(const struct select *select, void (*visit)(void *context, struct expr *expr),
                  void *context);

struct compilation {
    struct slice text; /* Followed by a NUL. */
    struct arena *arena;
    struct err *err;
    enum rc rc; /* The first failure stays. */
    struct select *select;
    uint32_t join_count;
    uint32_t slot_count;
};

static inline struct slice span_text(struct slice text, struct span span)
{
    return slice_of(text.ptr + span.start, span.end - span.start);
}

static inline struct span span_between(struct span first, struct span last)
{
    return (struct span){first.start, last.end};
}

/* `code` is Azure's, such as "SC1001". */
PRINTF_LIKE(4)
void compile_error(struct compilation *compilation, struct span span, const char *code,
                   const char *format, ...);
void compile_refuse(struct compilation *compilation, struct span span, const char *feature);

/* Sets compilation->select. A filter is a query that starts at FROM. */
enum rc syntax_parse(struct compilation *compilation, bool is_filter);

/* Binds names, parameters and functions, folds constants and checks the rules of grouping. */
enum rc syntax_resolve(struct compilation *compilation, const struct json *parameters);

/* Points the selection of a grouped query at its keys, and refuses any other use of its rows. */
void syntax_bind_group_keys(struct compilation *compilation, struct select *select);

/* Whether two resolved expressions are written alike, and so have the same value. */
bool expr_same(struct slice text, const struct expr *a, const struct expr *b);
