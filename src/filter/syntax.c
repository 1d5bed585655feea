/* syntax.c: makes the nodes of a formula, and checks what the grammar cannot. */
#include "filter/syntax.h"

#include "base/text.h"
#include "filter/spelling.h"

#include <utf8proc.h>

enum {
    MAX_QUOTED_CHARACTERS = 40
};

void parsing_fail(struct parsing *parsing, struct slice token, const char *fault)
{
    if (parsing->rc != RC_OK) {
        return;
    }
    struct slice before = slice_head(parsing->text, (size_t)(token.ptr - parsing->text.ptr));
    size_t position = text_length(before) + 1;
    struct slice quoted = slice_head(token, text_offset(token, MAX_QUOTED_CHARACTERS));
    if (token.len == 0) {
        parsing->rc =
            err_set(parsing->err, RC_INVALID, "it ends too soon, at position %zu", position);
    } else {
        parsing->rc = err_set(parsing->err, RC_INVALID, "'%.*s' at position %zu %s",
                              SLICE_ARG(quoted), position, fault);
    }
}

/* What stands between a token's first and last characters, where the last is written twice. */
static struct slice unquote(struct parsing *parsing, struct slice token)
{
    char closer = token.ptr[token.len - 1];
    char *text = arena_alloc(parsing->arena, token.len);
    size_t len = 0;
    for (size_t i = 1; i < token.len - 1; i += token.ptr[i] == closer ? 2 : 1) {
        text[len++] = token.ptr[i];
    }
    return slice_of(text, len);
}

/* The lexer lets anything outside ASCII pass for a letter. */
static bool is_regular_name(struct slice name)
{
    for (bool is_first = true; name.len > 0; is_first = false) {
        int32_t character = text_take(&name);
        utf8proc_category_t category = utf8proc_category(character);
        bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
        bool may_follow = category == UTF8PROC_CATEGORY_ND || character == '_';
        if (!is_letter && (is_first || !may_follow)) {
            return false;
        }
    }
    return true;
}

static struct slice name_of(struct parsing *parsing, struct slice token)
{
    if (token.ptr[0] == '[' || token.ptr[0] == '"') {
        return unquote(parsing, token);
    }
    if (!is_regular_name(token)) {
        parsing_fail(parsing, token, "is a name that needs square brackets");
    }
    return token;
}

struct formula *syntax_constant(struct parsing *parsing, struct operand value)
{
    struct formula *constant = formula_new(parsing->arena, FORMULA_CONSTANT, NULL);
    constant->constant = value;
    return constant;
}

struct formula *syntax_number(struct parsing *parsing, enum operand_type type, struct slice token)
{
    struct operand value;
    if (!operand_parse(token, type, parsing->arena, &value)) {
        parsing_fail(parsing, token, "is too large a number");
    }
    return syntax_constant(parsing, value);
}

struct formula *syntax_string(struct parsing *parsing, struct slice token)
{
    return syntax_constant(parsing, operand_bytes(OPERAND_STRING, unquote(parsing, token)));
}

struct formula *syntax_parameter(struct parsing *parsing, struct slice token)
{
    for (size_t i = 0; i < parsing->parameter_count; i++) {
        struct parameter *parameter = &parsing->parameters[i];
        if (text_equal_nocase(parameter->name, token)) {
            parameter->used = true;
            return syntax_constant(parsing, parameter->value);
        }
    }
    parsing_fail(parsing, token, "is not among the parameters");
    return syntax_constant(parsing, NULL_OPERAND);
}

struct formula *syntax_property(struct parsing *parsing, struct slice scope, struct slice token)
{
    struct formula *property = formula_new(parsing->arena, FORMULA_PROPERTY, NULL);
    property->name = name_of(parsing, token);
    struct slice scope_name = scope.ptr ? name_of(parsing, scope) : SLICE("user");
    if (slice_is_nocase(scope_name, "sys")) {
        property->system = system_property_named(property->name);
        if (!property->system) {
            parsing_fail(parsing, token, "is not a system property");
        }
    } else if (!slice_is_nocase(scope_name, "user")) {
        parsing_fail(parsing, scope,
                     "is neither sys nor user; a name with a dot needs square brackets");
    }
    return property;
}

struct formula *syntax_call(struct parsing *parsing, struct slice name, struct formula *arguments)
{
    if (slice_is_nocase(name, "newid")) {
        if (arguments) {
            parsing_fail(parsing, name, "takes no argument");
        }
        return formula_new(parsing->arena, FORMULA_NEW_ID, NULL);
    }
    if (!slice_is_nocase(name, "property") && !slice_is_nocase(name, "p")) {
        parsing_fail(parsing, name, "is not a function");
    } else if (!arguments || arguments->next) {
        parsing_fail(parsing, name, "takes one argument");
    }
    return formula_new(parsing->arena, FORMULA_PROPERTY_NAMED_BY, arguments);
}

struct formula *syntax_node(struct parsing *parsing, enum formula_kind kind, struct formula *first,
                            struct formula *rest)
{
    first->next = rest;
    return formula_new(parsing->arena, kind, first);
}

struct formula *syntax_operator(struct parsing *parsing, enum sign sign, struct formula *first,
                                struct formula *second)
{
    enum formula_kind kind = sign < SIGN_PLUS ? FORMULA_COMPARISON : FORMULA_ARITHMETIC;
    struct formula *formula = syntax_node(parsing, second ? kind : FORMULA_SIGNED, first, second);
    formula->sign = sign;
    return formula;
}

struct formula *syntax_negated_if(struct parsing *parsing, bool negated, struct formula *predicate)
{
    return negated ? formula_new(parsing->arena, FORMULA_NOT, predicate) : predicate;
}

static bool is_constant(const struct formula *formula)
{
    return formula && formula->kind == FORMULA_CONSTANT;
}

struct formula *syntax_like(struct parsing *parsing, struct slice keyword, struct formula *text,
                            struct formula *pattern, struct formula *escape)
{
    if (is_constant(pattern) && pattern->constant.type != OPERAND_STRING) {
        parsing_fail(parsing, keyword, "needs a pattern that is a string");
    }
    if (is_constant(escape) &&
        (escape->constant.type != OPERAND_STRING || text_length(escape->constant.bytes) != 1)) {
        parsing_fail(parsing, keyword, "needs an ESCAPE that is a string of one character");
    }
    pattern->next = escape;
    return syntax_node(parsing, FORMULA_LIKE, text, pattern);
}

struct formula *syntax_statement(struct parsing *parsing, struct slice keyword,
                                 struct formula *property, struct formula *value)
{
    const struct system_property *system = property->system;
    if (system && parsing->rc == RC_OK) {
        if (!value || system->setting == SETS_NOTHING) {
            parsing_fail(parsing, keyword, "is not allowed");
            err_prefix(parsing->err, "sys.%s cannot be %s", system->name,
                       value ? "set" : "removed");
        } else if (system->setting == SETS_UNSUPPORTED) {
            parsing->rc = err_unsupported(parsing->err, "setting sys.%s in a rule", system->name);
        }
    }
    return syntax_node(parsing, value ? FORMULA_SET : FORMULA_REMOVE, property, value);
}
