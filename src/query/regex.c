/* regex.c: the regular expression functions, over PCRE2. */
#include "query/regex.h"

#include "base/text.h"
#include "query/function.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    CACHED_REGEXES = 8,
    MAX_MATCH_STEPS = 10 * 1000 * 1000, /* From one starting point. */
    MESSAGE_SIZE = 128,
};

struct regex {
    struct buffer pattern;
    uint32_t options;
    pcre2_code *code; /* NULL if the pattern is invalid. */
    pcre2_match_data *match;
};

struct regex_cache {
    struct regex regexes[CACHED_REGEXES];
    size_t compiled; /* Ever; the oldest gives up its place. */
    pcre2_match_context *limits;
};

static void regex_clear(struct regex *regex)
{
    buffer_free(&regex->pattern);
    pcre2_code_free(regex->code);
    pcre2_match_data_free(regex->match);
    *regex = (struct regex){0};
}

void regex_cache_free(struct regex_cache *cache)
{
    if (!cache) {
        return;
    }
    for (size_t i = 0; i < CACHED_REGEXES; i++) {
        regex_clear(&cache->regexes[i]);
    }
    pcre2_match_context_free(cache->limits);
    free(cache);
}

/* PCRE2's own limit starts afresh at each place in the text, so it alone does not bound the time.
 */
static int count_step(pcre2_callout_block *progress, void *run)
{
    size_t matched = progress->current_position > progress->start_match
                         ? progress->current_position - progress->start_match
                         : 0;
    return run_step(run, 1 + matched / KIB) ? 0 : PCRE2_ERROR_CALLOUT;
}

static struct regex_cache *cache_of(struct run *run)
{
    if (!run->regexes) {
        pcre2_match_context *limits = mem_require(pcre2_match_context_create(NULL));
        pcre2_set_match_limit(limits, MAX_MATCH_STEPS);
        pcre2_set_heap_limit(limits, MAX_ITEM_MEMORY / KIB);
        pcre2_set_callout(limits, count_step, run);
        run->regexes = NEW(struct regex_cache);
        run->regexes->limits = limits;
    }
    return run->regexes;
}

static void fail_with(struct run *run, int error)
{
    PCRE2_UCHAR message[MESSAGE_SIZE];
    pcre2_get_error_message(error, message, sizeof message);
    run_fail(run, RC_INVALID, "a regular expression is too costly: %s", (const char *)message);
}

static bool parse_modifiers(struct slice modifiers, uint32_t *options)
{
    static const char letters[] = "imsx";
    static const uint32_t meanings[] = {PCRE2_CASELESS, PCRE2_MULTILINE, PCRE2_DOTALL,
                                        PCRE2_EXTENDED};
    for (size_t i = 0; i < modifiers.len; i++) {
        const char *letter = memchr(letters, modifiers.ptr[i], COUNT_OF(meanings));
        if (!letter) {
            return false;
        }
        *options |= meanings[letter - letters];
    }
    return true;
}

static const struct regex *compile(struct run *run, struct slice pattern, uint32_t options)
{
    struct regex_cache *cache = cache_of(run);
    for (size_t i = 0; i < min_u64(cache->compiled, CACHED_REGEXES); i++) {
        const struct regex *known = &cache->regexes[i];
        if (known->options == options && slice_equal(buffer_slice(&known->pattern), pattern)) {
            return known;
        }
    }
    struct regex *regex = &cache->regexes[cache->compiled++ % CACHED_REGEXES];
    regex_clear(regex);
    buffer_append(&regex->pattern, pattern);
    regex->options = options;
    int error = 0;
    PCRE2_SIZE error_offset = 0;
    regex->code =
        pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, options, &error, &error_offset, NULL);
    if (regex->code) {
        regex->match = mem_require(pcre2_match_data_create_from_pattern(regex->code, NULL));
    } else if (error == PCRE2_ERROR_PATTERN_TOO_LARGE ||
               error == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP) {
        fail_with(run, error);
    }
    return regex;
}

/* The arguments are text, pattern, modifiers and group. NULL if the middle two are invalid. */
static const struct regex *regex_of(const struct call *call)
{
    /* \C could match half a character. */
    uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    if (call->count > 2 && !parse_modifiers(call->arguments[2].text, &options)) {
        return NULL;
    }
    const struct regex *regex = compile(call->run, call->arguments[1].text, options);
    return regex->code ? regex : NULL;
}

static bool search(const struct call *call, const struct regex *regex, size_t start)
{
    struct slice text = call->arguments[0].text;
    int outcome = pcre2_match(regex->code, (PCRE2_SPTR)text.ptr, text.len, start,
                              PCRE2_NO_UTF_CHECK, regex->match, call->run->regexes->limits);
    if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH) {
        fail_with(call->run, outcome);
    }
    return outcome >= 0;
}

/* Of the latest match. Undefined if the group does not exist or took no part. */
static struct json captured(const struct call *call, const struct regex *regex)
{
    int64_t group = call_integer(call, 3, 0);
    if (group < 0 || group >= pcre2_get_ovector_count(regex->match)) {
        return UNDEFINED;
    }
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(regex->match) + 2 * group;
    if (ends[0] == PCRE2_UNSET || ends[0] > ends[1]) {
        return UNDEFINED;
    }
    return value_string(slice_of(call->arguments[0].text.ptr + ends[0], ends[1] - ends[0]));
}

static struct json regex_match(const struct call *call)
{
    const struct regex *regex = regex_of(call);
    return regex ? value_boolean(search(call, regex, 0)) : UNDEFINED;
}

static struct json regex_extract(const struct call *call)
{
    const struct regex *regex = regex_of(call);
    return regex && search(call, regex, 0) ? captured(call, regex) : UNDEFINED;
}

static struct json regex_extract_all(const struct call *call)
{
    const struct regex *regex = regex_of(call);
    if (!regex) {
        return UNDEFINED;
    }
    struct slice text = call->arguments[0].text;
    struct value_list found = {0};
    for (size_t start = 0; start <= text.len && search(call, regex, start);) {
        struct json capture = captured(call, regex);
        if (value_is_defined(&capture)) {
            value_list_add(call->run, call->run->scratch, &found, capture);
        }
        const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(regex->match);
        start = ends[1];
        if (ends[0] >= ends[1]) { /* An empty match would be found again. */
            start += max_u64(1, text_offset(slice_after(text, start), 1));
        }
    }
    return value_list_array(&found);
}

const struct function REGEX_FUNCTIONS[] = {
    {"REGEXEXTRACT", "ss|si", regex_extract},
    {"REGEXEXTRACTALL", "ss|si", regex_extract_all},
    {"REGEXMATCH", "ss|s", regex_match},
    {0},
};
