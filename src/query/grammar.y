/* grammar.y: the grammar of Cosmos DB's SQL, for lemon. A token's value is its span. */
%name sql_parser
%token_prefix TOKEN_
%token_type {struct span}
%default_type {struct expr *}
%extra_context {struct compilation *c}

/* The stack grows on the heap: LINQ opens a parenthesis for every term of a long chain. */
%stack_size 0

%include {
#include "query/build.h"
#include "query/value.h"

#include <math.h>

static const struct span NO_SPAN;
}

%syntax_error {
    if (yymajor == 0) {
        compile_error(c, TOKEN, "SC1002", "Syntax error, unexpected end-of-file.");
    } else {
        compile_error(c, TOKEN, "SC1001", "Syntax error, incorrect syntax near '%.*s'.",
                      QUOTED(span_text(c->text, TOKEN)));
    }
}

%stack_overflow {
    compile_error(c, NO_SPAN, "SC3005", "The query is nested too deeply.");
}

%fallback NAME RANK.

/* Loosest first. */
%right QUESTION COLON.
%left COALESCE.
%left OR.
%left AND.
%left CONCATENATE.
%left BAR.
%left CARET.
%left AMPERSAND.
%left EQUAL NOT_EQUAL.
%left LESS LESS_OR_EQUAL GREATER GREATER_OR_EQUAL.
%left SHIFT_LEFT SHIFT_RIGHT SHIFT_RIGHT_UNSIGNED.
%left PLUS MINUS.
%left STAR SLASH PERCENT.
%right TILDE.

query ::= select(S). { c->select = S; }

/* The lexer sends FILTER before the condition of a patch. */
query ::= FILTER(T) FROM sources(F) where(W). {
    c->select = build_select(c, SELECTION_VALUE, build_constant(c, value_boolean(true), T));
    build_from(c->select, F);
    c->select->filter = W;
}

%type select {struct select *}
select(R) ::= SELECT distinct(D) top(T) selection(S) from(F) where(W) group_by(G) order_by(O)
              window(L). {
    R = S;
    R->distinct = D;
    R->top = T;
    build_from(R, F);
    R->filter = W;
    R->group_keys = G;
    R->sort_keys = O;
    R->offset = L ? L->first : NULL;
    R->limit = L ? L->last : NULL;
}

%type distinct {bool}
distinct(R) ::= .         { R = false; }
distinct(R) ::= DISTINCT. { R = true; }

top(R) ::= .             { R = NULL; }
top(R) ::= TOP count(N). { R = N; }

window(R) ::= .                               { R = NULL; }
window(R) ::= OFFSET count(M) LIMIT count(N). { R = build_operator(c, EXPR_ARRAY, M, N); }

count(R) ::= NUMBER(T).    { R = build_number(c, T); }
count(R) ::= PARAMETER(T). { R = build_named(c, EXPR_PARAMETER, T); }

%type selection {struct select *}
selection(R) ::= STAR(T).       { R = build_select(c, SELECTION_STAR, build_leaf(c, EXPR_ALIAS, T)); }
selection(R) ::= VALUE expr(E). { R = build_select(c, SELECTION_VALUE, E); }
selection(R) ::= columns(L).    { R = build_select(c, SELECTION_COLUMNS, L); }

columns(R) ::= column(E).                  { R = build_operator(c, EXPR_OBJECT, E, NULL); }
columns(R) ::= columns(L) COMMA column(E). { R = build_append(c, L, E); }

column(R) ::= expr(E) alias(A). {
    R = E;
    R->label = A.start == A.end ? SLICE_NONE : span_text(c->text, A);
}

%type alias {struct span}
alias(R) ::= .           { R = NO_SPAN; }
alias(R) ::= NAME(T).    { R = T; }
alias(R) ::= AS NAME(T). { R = T; }

%type from {struct source *}
from(R) ::= .                { R = NULL; }
from(R) ::= FROM sources(S). { R = S; }

%type sources {struct source *}
sources(R) ::= source(S).                 { R = S; }
sources(R) ::= sources(L) JOIN source(S). { R = L; build_join(c, L, S); }

%type source {struct source *}
source(R) ::= collection(E) alias(A).   { R = build_source(c, E, A, false); }
source(R) ::= NAME(A) IN collection(E). { R = build_source(c, E, A, true); }

collection(R) ::= path(E).     { R = E; }
collection(R) ::= subquery(E). { R = E; }

path(R) ::= NAME(T).             { R = build_named(c, EXPR_ALIAS, T); }
path(R) ::= path(E) DOT NAME(T). { R = build_member(c, E, T); }
path(R) ::= path(E) OPEN_BRACKET expr(I) CLOSE_BRACKET(Z). {
    R = build_operator(c, EXPR_INDEX, E, I);
    R->span.end = Z.end;
}

subquery(R) ::= OPEN(A) select(S) CLOSE(Z). { R = build_subquery(c, S, span_between(A, Z)); }

where(R) ::= .              { R = NULL; }
where(R) ::= WHERE expr(E). { R = E; }

group_by(R) ::= .                 { R = NULL; }
group_by(R) ::= GROUP BY list(L). { R = L; }

order_by(R) ::= .                      { R = NULL; }
order_by(R) ::= ORDER BY sort_keys(L). { R = L; }
order_by(R) ::= ORDER(A) BY RANK(Z) sort_keys(L). {
    R = L;
    compile_refuse(c, span_between(A, Z), "full-text and vector ranking");
}

sort_keys(R) ::= sort_key(E).                    { R = build_operator(c, EXPR_ARRAY, E, NULL); }
sort_keys(R) ::= sort_keys(L) COMMA sort_key(E). { R = build_append(c, L, E); }

sort_key(R) ::= expr(E).      { R = E; }
sort_key(R) ::= expr(E) ASC.  { R = E; }
sort_key(R) ::= expr(E) DESC. { R = E; R->descending = true; }

expr(R) ::= expr(A) QUESTION expr(B) COLON expr(C). {
    R = build_append(c, build_operator(c, EXPR_CONDITIONAL, A, B), C);
}
expr(R) ::= expr(A) COALESCE expr(B). { R = build_operator(c, EXPR_COALESCE, A, B); }
expr(R) ::= expr(A) OR expr(B).       { R = build_chain(c, EXPR_OR, A, B); }
expr(R) ::= expr(A) AND expr(B).      { R = build_chain(c, EXPR_AND, A, B); }
expr(R) ::= term(A).                  { R = A; }
expr(R) ::= term(A) not(N) IN OPEN list(L) CLOSE(Z). {
    R = build_negated_if(c, N, build_in(c, A, L, Z));
}
expr(R) ::= term(A) not(N) BETWEEN term(B) AND term(C). {
    R = build_negated_if(c, N, build_append(c, build_operator(c, EXPR_BETWEEN, A, B), C));
}
expr(R) ::= term(A) not(N) LIKE term(B). {
    R = build_negated_if(c, N, build_operator(c, EXPR_LIKE, A, B));
}
expr(R) ::= term(A) not(N) LIKE term(B) ESCAPE term(C). {
    R = build_negated_if(c, N, build_append(c, build_operator(c, EXPR_LIKE, A, B), C));
}

%type not {bool}
not(R) ::= .    { R = false; }
not(R) ::= NOT. { R = true; }

term(R) ::= term(A) CONCATENATE term(B).      { R = build_operator(c, EXPR_CONCATENATE, A, B); }
term(R) ::= term(A) BAR term(B).              { R = build_operator(c, EXPR_BIT_OR, A, B); }
term(R) ::= term(A) CARET term(B).            { R = build_operator(c, EXPR_BIT_XOR, A, B); }
term(R) ::= term(A) AMPERSAND term(B).        { R = build_operator(c, EXPR_BIT_AND, A, B); }
term(R) ::= term(A) EQUAL term(B).            { R = build_operator(c, EXPR_EQUAL, A, B); }
term(R) ::= term(A) NOT_EQUAL term(B).        { R = build_operator(c, EXPR_NOT_EQUAL, A, B); }
term(R) ::= term(A) LESS term(B).             { R = build_operator(c, EXPR_LESS, A, B); }
term(R) ::= term(A) LESS_OR_EQUAL term(B).    { R = build_operator(c, EXPR_LESS_OR_EQUAL, A, B); }
term(R) ::= term(A) GREATER term(B).          { R = build_operator(c, EXPR_GREATER, A, B); }
term(R) ::= term(A) GREATER_OR_EQUAL term(B). { R = build_operator(c, EXPR_GREATER_OR_EQUAL, A, B); }
term(R) ::= term(A) SHIFT_LEFT term(B).       { R = build_operator(c, EXPR_SHIFT_LEFT, A, B); }
term(R) ::= term(A) SHIFT_RIGHT term(B).      { R = build_operator(c, EXPR_SHIFT_RIGHT, A, B); }
term(R) ::= term(A) SHIFT_RIGHT_UNSIGNED term(B). {
    R = build_operator(c, EXPR_SHIFT_RIGHT_UNSIGNED, A, B);
}
term(R) ::= term(A) PLUS term(B).     { R = build_operator(c, EXPR_ADD, A, B); }
term(R) ::= term(A) MINUS term(B).    { R = build_operator(c, EXPR_SUBTRACT, A, B); }
term(R) ::= term(A) STAR term(B).     { R = build_operator(c, EXPR_MULTIPLY, A, B); }
term(R) ::= term(A) SLASH term(B).    { R = build_operator(c, EXPR_DIVIDE, A, B); }
term(R) ::= term(A) PERCENT term(B).  { R = build_operator(c, EXPR_REMAINDER, A, B); }
term(R) ::= PLUS(T) term(A). [TILDE]  { R = build_prefix(c, EXPR_PLUS, T, A); }
term(R) ::= MINUS(T) term(A). [TILDE] { R = build_prefix(c, EXPR_NEGATE, T, A); }
term(R) ::= NOT(T) term(A). [TILDE]   { R = build_prefix(c, EXPR_NOT, T, A); }
term(R) ::= TILDE(T) term(A).         { R = build_prefix(c, EXPR_BIT_NOT, T, A); }
term(R) ::= primary(A).               { R = A; }

primary(R) ::= NAME(T).      { R = build_named(c, EXPR_ALIAS, T); }
primary(R) ::= ITEM(T).      { R = build_leaf(c, EXPR_ITEM, T); }
primary(R) ::= PARAMETER(T). { R = build_named(c, EXPR_PARAMETER, T); }
primary(R) ::= NUMBER(T).    { R = build_number(c, T); }
primary(R) ::= STRING(T).    { R = build_string(c, T); }
primary(R) ::= TRUE(T).      { R = build_constant(c, value_boolean(true), T); }
primary(R) ::= FALSE(T).     { R = build_constant(c, value_boolean(false), T); }
primary(R) ::= NULL(T).      { R = build_constant(c, (struct json){.type = JSON_NULL}, T); }
primary(R) ::= UNDEFINED(T). { R = build_constant(c, UNDEFINED, T); }
primary(R) ::= NAN(T).       { R = build_constant(c, value_number(NAN), T); }
primary(R) ::= INFINITY(T).  { R = build_constant(c, value_number(INFINITY), T); }
primary(R) ::= subquery(E).  { R = E; }

primary(R) ::= OPEN(A) expr(E) CLOSE(Z). { R = E; R->span = span_between(A, Z); }
primary(R) ::= primary(E) DOT NAME(T).   { R = build_member(c, E, T); }
primary(R) ::= primary(E) OPEN_BRACKET expr(I) CLOSE_BRACKET(Z). {
    R = build_operator(c, EXPR_INDEX, E, I);
    R->span.end = Z.end;
}
primary(R) ::= OPEN_BRACKET(A) any_list(L) CLOSE_BRACKET(Z). {
    R = build_enclosed(L, EXPR_ARRAY, A, Z);
}
primary(R) ::= OPEN_BRACE(A) any_members(L) CLOSE_BRACE(Z). {
    R = build_enclosed(L, EXPR_OBJECT, A, Z);
}
primary(R) ::= NAME(T) OPEN any_list(L) CLOSE(Z). {
    R = build_enclosed(L, EXPR_CALL, T, Z);
    R->name = span_text(c->text, T);
}
primary(R) ::= NAME(T) OPEN select(S) CLOSE(Z). { R = build_named_subquery(c, T, S, Z); }
primary(R) ::= UDF(A) DOT NAME(Z) OPEN any_list(L) CLOSE. {
    R = L;
    compile_refuse(c, span_between(A, Z), "user-defined functions");
}

any_list(R) ::= .        { R = build_leaf(c, EXPR_ARRAY, NO_SPAN); }
any_list(R) ::= list(L). { R = L; }

list(R) ::= expr(E).               { R = build_operator(c, EXPR_ARRAY, E, NULL); }
list(R) ::= list(L) COMMA expr(E). { R = build_append(c, L, E); }

any_members(R) ::= .           { R = build_leaf(c, EXPR_OBJECT, NO_SPAN); }
any_members(R) ::= members(L). { R = L; }

members(R) ::= member(E).                  { R = build_operator(c, EXPR_OBJECT, E, NULL); }
members(R) ::= members(L) COMMA member(E). { R = build_append(c, L, E); }

member(R) ::= NAME(T) COLON expr(E).   { R = E; R->label = span_text(c->text, T); }
member(R) ::= STRING(T) COLON expr(E). { R = E; R->label = build_string(c, T)->value.text; }
