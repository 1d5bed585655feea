/* lexer.re: splits a filter or an action into tokens and feeds them to the parser. For re2c. */
#include "filter/syntax.h"

#include "grammar.h"

/* Lemon declares none of what it generates. */
void *rule_parserAlloc(void *(*allocate)(size_t), struct parsing *parsing);
void rule_parser(void *parser, int token, struct slice text);
void rule_parserFree(void *parser, void (*release)(void *));

enum {
    TOKEN_END = 0,
    TOKEN_BLANK = -1,
    TOKEN_INVALID = -2,
    TOKEN_UNCLOSED = -3,
};

struct lexer {
    const uint8_t *cursor;
    const uint8_t *limit; /* Points at a NUL. */
    bool in_action;
};

static int take_token(struct lexer *lexer)
{
    const uint8_t *marker = NULL;
    /*!re2c
    re2c:define:YYCTYPE = uint8_t;
    re2c:define:YYCURSOR = lexer->cursor;
    re2c:define:YYLIMIT = lexer->limit;
    re2c:define:YYMARKER = marker;
    re2c:yyfill:enable = 0;
    re2c:eof = 0;

    digits = [0-9]+;
    exponent = [eE] [+-]? digits;
    real = digits ("." digits exponent? | exponent);
    letter = [a-zA-Z_\x80-\xFF];
    name = letter (letter | [0-9])*;
    delimited_name = "[" ([^\]] | "]]")* "]";
    quoted_name = ["] ([^"] | ["]["])* ["];
    string = ['] ([^'] | [']['])* ['];

    $              { return TOKEN_END; }
    [ \t\r\n\f\v]+ { return TOKEN_BLANK; }

    'AND'    { return TOKEN_AND; }
    'ESCAPE' { return TOKEN_ESCAPE; }
    'EXISTS' { return TOKEN_EXISTS; }
    'FALSE'  { return TOKEN_FALSE; }
    'IN'     { return TOKEN_IN; }
    'IS'     { return TOKEN_IS; }
    'LIKE'   { return TOKEN_LIKE; }
    'NOT'    { return TOKEN_NOT; }
    'NULL'   { return TOKEN_NULL; }
    'OR'     { return TOKEN_OR; }
    'TRUE'   { return TOKEN_TRUE; }
    'REMOVE' { return lexer->in_action ? TOKEN_REMOVE : TOKEN_NAME; }
    'SET'    { return lexer->in_action ? TOKEN_SET : TOKEN_NAME; }

    name | delimited_name | quoted_name { return TOKEN_NAME; }
    "@" (letter | [0-9])+               { return TOKEN_PARAMETER; }
    digits                              { return TOKEN_INTEGER; }
    real                                { return TOKEN_REAL; }
    string                              { return TOKEN_STRING; }
    ["'[]                               { return TOKEN_UNCLOSED; }

    "("         { return TOKEN_OPEN; }
    ")"         { return TOKEN_CLOSE; }
    ","         { return TOKEN_COMMA; }
    ";"         { return TOKEN_SEMICOLON; }
    "."         { return TOKEN_DOT; }
    "="         { return TOKEN_EQUAL; }
    "!=" | "<>" { return TOKEN_NOT_EQUAL; }
    "<"         { return TOKEN_LESS; }
    "<="        { return TOKEN_LESS_OR_EQUAL; }
    ">"         { return TOKEN_GREATER; }
    ">="        { return TOKEN_GREATER_OR_EQUAL; }
    "+"         { return TOKEN_PLUS; }
    "-"         { return TOKEN_MINUS; }
    "*"         { return TOKEN_STAR; }
    "/"         { return TOKEN_SLASH; }
    "%"         { return TOKEN_PERCENT; }

    * { return TOKEN_INVALID; }
    */
}

enum rc parsing_run(struct parsing *parsing)
{
    const uint8_t *text = (const uint8_t *)parsing->text.ptr;
    struct lexer lexer = {text, text + parsing->text.len, parsing->is_action};
    void *parser = rule_parserAlloc(mem_alloc, parsing);
    rule_parser(parser, parsing->is_action ? TOKEN_ACTION : TOKEN_FILTER, parsing->text);
    for (int token = TOKEN_BLANK; token != TOKEN_END && parsing->rc == RC_OK;) {
        const uint8_t *start = lexer.cursor;
        token = take_token(&lexer);
        struct slice taken = slice_of(start, token == TOKEN_END ? 0 : lexer.cursor - start);
        if (token == TOKEN_INVALID) {
            parsing_fail(parsing, taken, "is not part of the language");
        } else if (token == TOKEN_UNCLOSED) {
            parsing_fail(parsing, taken, "is never closed");
        } else if (token != TOKEN_BLANK) {
            rule_parser(parser, token, taken);
        }
    }
    rule_parserFree(parser, free);
    return parsing->rc;
}
