#include "reports/words.h"

#include "base/text.h"

#include <ctype.h>

static bool starts_word(char c)
{
    return !isascii(c) || isalpha(c) || c == '_';
}

static size_t size_of_word(struct slice text, bool allows_dollar)
{
    size_t size = 0;
    while (size < text.len && (starts_word(text.ptr[size]) || isdigit(text.ptr[size]) ||
                               (allows_dollar && text.ptr[size] == '$'))) {
        size++;
    }
    return size;
}

/* Like the other sizes, it runs to the end of the text if nothing closes it. */
static size_t size_of_quoted(struct slice text, bool has_escapes)
{
    for (size_t i = 1; i < text.len; i++) {
        bool is_quote = text.ptr[i] == text.ptr[0];
        if (is_quote && (i + 1 == text.len || text.ptr[i + 1] != text.ptr[0])) {
            return i + 1;
        }
        i += is_quote || (has_escapes && text.ptr[i] == '\\');
    }
    return text.len;
}

/* As in $tag$text$tag$. */
static size_t size_of_dollar_quoted(struct slice text)
{
    struct slice tag = slice_head(text, size_of_word(slice_after(text, 1), false) + 2);
    if (tag.len < 2 || tag.ptr[tag.len - 1] != '$') {
        return 1;
    }
    size_t size = 0;
    return text_find(slice_after(text, tag.len), tag, &size) ? size + 2 * tag.len : text.len;
}

/* They nest. */
static size_t size_of_block_comment(struct slice text)
{
    struct slice rest = text;
    size_t depth = 0;
    do {
        if (slice_strip_prefix(&rest, "/*")) {
            depth++;
        } else if (slice_strip_prefix(&rest, "*/")) {
            depth--;
        } else {
            rest = slice_after(rest, 1);
        }
    } while (depth > 0 && rest.len > 0);
    return text.len - rest.len;
}

/* Of the white space or comment that it starts with; 0 if there is none. */
static size_t size_of_blank(struct slice text)
{
    if (slice_starts_with(text, SLICE("--"))) {
        return slice_cut(&text, '\n').len;
    }
    if (slice_starts_with(text, SLICE("/*"))) {
        return size_of_block_comment(text);
    }
    return isspace((unsigned char)text.ptr[0]) ? 1 : 0;
}

static size_t size_of_token(struct slice text, bool *is_word)
{
    char first = text.ptr[0];
    *is_word = false;
    if (slice_is_nocase(slice_head(text, 2), "e'")) {
        return 1 + size_of_quoted(slice_after(text, 1), true);
    }
    *is_word = first == '"' || starts_word(first);
    if (first == '"' || first == '\'') {
        return size_of_quoted(text, false);
    }
    if (first == '$') {
        return size_of_dollar_quoted(text);
    }
    return *is_word ? size_of_word(text, true) : 1;
}

static struct slice name_in(struct slice token, struct arena *arena)
{
    char quote = token.ptr[0];
    if (quote != '"' && quote != '\'') {
        return token;
    }
    char *name = arena_alloc(arena, token.len);
    size_t size = 0;
    for (size_t i = 1; i + 1 < token.len; i++) {
        name[size++] = token.ptr[i];
        i += token.ptr[i] == quote;
    }
    return slice_of(name, size);
}

enum rc words_find(struct slice sql, struct arena *arena, struct words *out, struct err *err)
{
    slice_strip_prefix(&sql, "\xEF\xBB\xBF"); /* A byte order mark. */
    *out = (struct words){slice_head(sql, 0), arena_alloc(arena, sql.len * sizeof(struct word))};
    bool has_ended = false;
    bool was_word = false;
    bool follows_dot = false;
    bool follows_bracket = false;
    for (struct slice rest = sql; rest.len > 0;) {
        size_t blank = size_of_blank(rest);
        bool is_word = false;
        struct slice token = slice_head(rest, blank > 0 ? blank : size_of_token(rest, &is_word));
        rest = slice_after(rest, token.len);
        if (blank > 0 || slice_is(token, ";")) {
            has_ended = has_ended || blank == 0;
            continue;
        }
        if (has_ended) {
            return err_set(err, RC_USAGE, "a report is one query, and this has more after a ';'");
        }
        if (is_word || (follows_bracket && token.ptr[0] == '\'')) {
            out->list[out->count++] = (struct word){name_in(token, arena), token, follows_dot};
        }
        follows_dot = was_word && slice_is(token, ".");
        follows_bracket = slice_is(token, "[");
        was_word = is_word;
        out->statement.len = sql.len - rest.len;
    }
    return out->count > 0 ? RC_OK : err_set(err, RC_USAGE, "the report has no query");
}

static bool has_word(const struct words *words, struct slice name,
                     bool (*equal)(struct slice, struct slice))
{
    for (size_t i = 0; i < words->count; i++) {
        if (equal(words->list[i].name, name)) {
            return true;
        }
    }
    return false;
}

bool words_spell(const struct words *words, struct slice name)
{
    return has_word(words, name, slice_equal);
}

bool words_mention(const struct words *words, struct slice name)
{
    return has_word(words, name, slice_equal_nocase);
}
