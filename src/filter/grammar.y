/* grammar.y: the grammar of SQL filters and actions, for lemon. A token's value is its text. */
%name rule_parser
%token_prefix TOKEN_
%token_type {struct slice}
%default_type {struct formula *}
%extra_context {struct parsing *p}

/* The stack grows on the heap, as far as the length of the text allows. */
%stack_size 0

%include {
#include "filter/syntax.h"
}

%syntax_error { parsing_fail(p, TOKEN, "is not expected"); }
%stack_overflow { parsing_fail(p, p->text, "is nested too deeply"); }

/* Loosest first. */
%left OR.
%left AND.
%right NOT.
%left PLUS MINUS.
%left STAR SLASH PERCENT.
%right UNARY.

/* The lexer first says which of the two it reads. */
rule ::= FILTER predicate(A).  { p->result = A; }
rule ::= ACTION statements(A). { p->result = A; }

statements(R) ::= statement(A).                     { R = A; }
statements(R) ::= statement(A) statements(B).       { R = A; R->next = B; }
statements(R) ::= statement(A) COMMA statements(B). { R = A; R->next = B; }

statement(R) ::= SET(K) property(A) EQUAL expr(B) end. { R = syntax_statement(p, K, A, B); }
statement(R) ::= REMOVE(K) property(A) end.            { R = syntax_statement(p, K, A, NULL); }

end ::= .
end ::= SEMICOLON.

predicate(R) ::= OPEN predicate(A) CLOSE.       { R = A; }
predicate(R) ::= NOT predicate(A).              { R = syntax_negated_if(p, true, A); }
predicate(R) ::= predicate(A) AND predicate(B). { R = syntax_node(p, FORMULA_AND, A, B); }
predicate(R) ::= predicate(A) OR predicate(B).  { R = syntax_node(p, FORMULA_OR, A, B); }
predicate(R) ::= expr(A) comparison(S) expr(B). { R = syntax_operator(p, S, A, B); }
predicate(R) ::= EXISTS OPEN property(A) CLOSE. { R = syntax_node(p, FORMULA_EXISTS, A, NULL); }
predicate(R) ::= property(A) IS not(N) NULL. {
    R = syntax_negated_if(p, N, syntax_node(p, FORMULA_IS_NULL, A, NULL));
}
predicate(R) ::= expr(A) not(N) IN OPEN list(L) CLOSE. {
    R = syntax_negated_if(p, N, syntax_node(p, FORMULA_IN, A, L));
}
predicate(R) ::= expr(A) not(N) LIKE(K) expr(B) escape(C). {
    R = syntax_negated_if(p, N, syntax_like(p, K, A, B, C));
}

escape(R) ::= .               { R = NULL; }
escape(R) ::= ESCAPE expr(A). { R = A; }

%type not {bool}
not(R) ::= .    { R = false; }
not(R) ::= NOT. { R = true; }

%type comparison {enum sign}
comparison(R) ::= EQUAL.            { R = SIGN_EQUAL; }
comparison(R) ::= NOT_EQUAL.        { R = SIGN_NOT_EQUAL; }
comparison(R) ::= LESS.             { R = SIGN_LESS; }
comparison(R) ::= LESS_OR_EQUAL.    { R = SIGN_LESS_OR_EQUAL; }
comparison(R) ::= GREATER.          { R = SIGN_GREATER; }
comparison(R) ::= GREATER_OR_EQUAL. { R = SIGN_GREATER_OR_EQUAL; }

expr(R) ::= expr(A) PLUS expr(B).    { R = syntax_operator(p, SIGN_PLUS, A, B); }
expr(R) ::= expr(A) MINUS expr(B).   { R = syntax_operator(p, SIGN_MINUS, A, B); }
expr(R) ::= expr(A) STAR expr(B).    { R = syntax_operator(p, SIGN_TIMES, A, B); }
expr(R) ::= expr(A) SLASH expr(B).   { R = syntax_operator(p, SIGN_DIVIDE, A, B); }
expr(R) ::= expr(A) PERCENT expr(B). { R = syntax_operator(p, SIGN_REMAINDER, A, B); }
expr(R) ::= PLUS expr(A). [UNARY]    { R = syntax_operator(p, SIGN_PLUS, A, NULL); }
expr(R) ::= MINUS expr(A). [UNARY]   { R = syntax_operator(p, SIGN_MINUS, A, NULL); }

expr(R) ::= OPEN expr(A) CLOSE.         { R = A; }
expr(R) ::= property(A).                { R = A; }
expr(R) ::= NAME(T) OPEN CLOSE.         { R = syntax_call(p, T, NULL); }
expr(R) ::= NAME(T) OPEN list(L) CLOSE. { R = syntax_call(p, T, L); }

expr(R) ::= INTEGER(T).   { R = syntax_number(p, OPERAND_LONG, T); }
expr(R) ::= REAL(T).      { R = syntax_number(p, OPERAND_DOUBLE, T); }
expr(R) ::= STRING(T).    { R = syntax_string(p, T); }
expr(R) ::= PARAMETER(T). { R = syntax_parameter(p, T); }
expr(R) ::= TRUE.         { R = syntax_constant(p, operand_integer(OPERAND_BOOLEAN, true)); }
expr(R) ::= FALSE.        { R = syntax_constant(p, operand_integer(OPERAND_BOOLEAN, false)); }
expr(R) ::= NULL.         { R = syntax_constant(p, NULL_OPERAND); }

property(R) ::= NAME(T).             { R = syntax_property(p, SLICE_NONE, T); }
property(R) ::= NAME(S) DOT NAME(T). { R = syntax_property(p, S, T); }

list(R) ::= expr(A).               { R = A; }
list(R) ::= expr(A) COMMA list(B). { R = A; R->next = B; }
