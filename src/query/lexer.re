/* lexer.re: splits a query into tokens and feeds them to the parser. For re2c. */
#include "query/syntax.h"

#include "grammar.h"

/* Lemon declares none of what it generates. */
void *sql_parserAlloc(void *(*allocate)(size_t), struct compilation *compilation);
void sql_parser(void *parser, int token, struct span span);
void sql_parserFree(void *parser, void (*release)(void *));

enum {
    TOKEN_END = 0,
    TOKEN_BLANK = -1,
    TOKEN_INVALID = -2,
    TOKEN_INVALID_STRING = -3,
};

struct lexer {
    const uint8_t *cursor;
    const uint8_t *limit; /* Points at a NUL. */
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
    hex = [0-9a-fA-F];
    number = (digits ("." [0-9]*)? | "." digits) ([eE] [+-]? digits)? | '0x' hex+;
    name = [a-zA-Z_] [a-zA-Z_0-9]*;
    escape = "\\" (["'\\/bfnrt] | "u" hex{4});
    string = ["] ([^"\\] | escape)* ["] | ['] ([^'\\] | escape)* ['];
    comment = "--" [^\r\n]* | "/" "*" ([^*] | "*"+ [^*/])* "*"+ "/";

    $                         { return TOKEN_END; }
    [ \t\r\n\f\v]+ | comment  { return TOKEN_BLANK; }

    'AND'       { return TOKEN_AND; }
    'AS'        { return TOKEN_AS; }
    'ASC'       { return TOKEN_ASC; }
    'BETWEEN'   { return TOKEN_BETWEEN; }
    'BY'        { return TOKEN_BY; }
    'DESC'      { return TOKEN_DESC; }
    'DISTINCT'  { return TOKEN_DISTINCT; }
    'ESCAPE'    { return TOKEN_ESCAPE; }
    'FALSE'     { return TOKEN_FALSE; }
    'FROM'      { return TOKEN_FROM; }
    'GROUP'     { return TOKEN_GROUP; }
    'IN'        { return TOKEN_IN; }
    'JOIN'      { return TOKEN_JOIN; }
    'LIKE'      { return TOKEN_LIKE; }
    'LIMIT'     { return TOKEN_LIMIT; }
    'NOT'       { return TOKEN_NOT; }
    'NULL'      { return TOKEN_NULL; }
    'OFFSET'    { return TOKEN_OFFSET; }
    'OR'        { return TOKEN_OR; }
    'ORDER'     { return TOKEN_ORDER; }
    'RANK'      { return TOKEN_RANK; }
    'SELECT'    { return TOKEN_SELECT; }
    'TOP'       { return TOKEN_TOP; }
    'TRUE'      { return TOKEN_TRUE; }
    'UNDEFINED' { return TOKEN_UNDEFINED; }
    'VALUE'     { return TOKEN_VALUE; }
    'WHERE'     { return TOKEN_WHERE; }
    "udf"       { return TOKEN_UDF; }
    "NaN"       { return TOKEN_NAN; }
    "Infinity"  { return TOKEN_INFINITY; }
    "$item"     { return TOKEN_ITEM; }

    name                { return TOKEN_NAME; }
    "@" [a-zA-Z_0-9]+   { return TOKEN_PARAMETER; }
    number              { return TOKEN_NUMBER; }
    string              { return TOKEN_STRING; }
    ["']                { return TOKEN_INVALID_STRING; }

    "("         { return TOKEN_OPEN; }
    ")"         { return TOKEN_CLOSE; }
    "["         { return TOKEN_OPEN_BRACKET; }
    "]"         { return TOKEN_CLOSE_BRACKET; }
    "{"         { return TOKEN_OPEN_BRACE; }
    "}"         { return TOKEN_CLOSE_BRACE; }
    ","         { return TOKEN_COMMA; }
    "."         { return TOKEN_DOT; }
    ":"         { return TOKEN_COLON; }
    "?"         { return TOKEN_QUESTION; }
    "??"        { return TOKEN_COALESCE; }
    "||"        { return TOKEN_CONCATENATE; }
    "|"         { return TOKEN_BAR; }
    "^"         { return TOKEN_CARET; }
    "&"         { return TOKEN_AMPERSAND; }
    "~"         { return TOKEN_TILDE; }
    "="         { return TOKEN_EQUAL; }
    "!=" | "<>" { return TOKEN_NOT_EQUAL; }
    "<"         { return TOKEN_LESS; }
    "<="        { return TOKEN_LESS_OR_EQUAL; }
    ">"         { return TOKEN_GREATER; }
    ">="        { return TOKEN_GREATER_OR_EQUAL; }
    "<<"        { return TOKEN_SHIFT_LEFT; }
    ">>"        { return TOKEN_SHIFT_RIGHT; }
    ">>>"       { return TOKEN_SHIFT_RIGHT_UNSIGNED; }
    "+"         { return TOKEN_PLUS; }
    "-"         { return TOKEN_MINUS; }
    "*"         { return TOKEN_STAR; }
    "/"         { return TOKEN_SLASH; }
    "%"         { return TOKEN_PERCENT; }

    [\xC0-\xFF] [\x80-\xBF]+ { return TOKEN_INVALID; }
    *                        { return TOKEN_INVALID; }
    */
}

enum rc syntax_parse(struct compilation *compilation, bool is_filter)
{
    const uint8_t *text = (const uint8_t *)compilation->text.ptr;
    struct lexer lexer = {text, text + compilation->text.len};
    void *parser = sql_parserAlloc(mem_alloc, compilation);
    if (is_filter) {
        sql_parser(parser, TOKEN_FILTER, (struct span){0});
    }
    for (int token = TOKEN_BLANK; token != TOKEN_END && compilation->rc == RC_OK;) {
        struct span span = {.start = (uint32_t)(lexer.cursor - text)};
        token = take_token(&lexer);
        span.end = token == TOKEN_END ? span.start : (uint32_t)(lexer.cursor - text);
        if (token == TOKEN_INVALID) {
            compile_error(compilation, span, "SC1010", "Syntax error, invalid token '%.*s'.",
                          QUOTED(span_text(compilation->text, span)));
        } else if (token == TOKEN_INVALID_STRING) {
            compile_error(compilation, span, "SC1012",
                          "Syntax error, the string is not closed or has an invalid escape.");
        } else if (token != TOKEN_BLANK) {
            sql_parser(parser, token, span);
        }
    }
    sql_parserFree(parser, free);
    return compilation->rc;
}
