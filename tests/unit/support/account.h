/* account.h: a document database with one container, on real threads and a clock that the test
 * moves. Calls wait for their answers. */
#pragma once

#include "documents/search/search.h"
#include "documents/write.h"
#include "support/faulty_store.h"
#include "support/site.h"

extern _Atomic uint64_t account_now_ms;

struct account {
    struct site *site;
    size_t ranges;
    struct faulty_store faults;
    struct shard_host host;
    struct documents *documents;
    struct resource *container; /* Its latest version. */

    /* What a search is told when it looks at the clock. */
    bool pauses;
    bool stops;
    /* Of the last search. */
    size_t pages;
    uint64_t most_rows_read; /* Of the index, for one page. */
};

/* Opens the site's store, and creates the container. */
void account_start(struct account *account, struct site *site, size_t ranges,
                   struct slice container);
void account_restart(struct account *account);
void account_stop(struct account *account);

void account_replace_container(struct account *account, struct slice container);
enum rc account_try_replacing(struct account *account, struct slice container);
void account_enable_outbox(struct account *account, const char *targets);
void account_delete_container(struct account *account);

/* Has the catalog take a turn, and so load again after a failure. */
void account_await_catalog(struct account *account);

/* An operation on the item that has this text, or its id and partition key. */
struct item_operation *account_prepare(struct account *account, enum item_action action,
                                       const char *text, struct arena *arena);

/* Runs one such operation. The error goes to test_err. */
enum rc account_apply(struct account *account, enum item_action action, const char *text);

/* Runs prepared operations of one range. The caller frees the result's arena. */
struct item_write account_write(struct account *account, struct item_operation **operations,
                                size_t count, enum write_mode mode);

/* Appends every page's rows, as a JSON array that is left open. The error goes to test_err. */
enum rc account_search(struct account *account, const struct search_request *request,
                       size_t page_size, struct buffer *rows, struct reading_costs *costs);

enum rc account_query(struct account *account, const char *sql, size_t page_size,
                      struct buffer *rows, struct reading_costs *costs);

/* `rows` is the result without its brackets. Returns what it cost. */
struct reading_costs account_expect(struct account *account, const char *sql, size_t page_size,
                                    const char *rows);

/* Waits until every range's index follows the container's policy. */
void account_await_index(struct account *account);

/* Lets a few milliseconds pass at a time, until no range's tail is leaving. */
void account_await_flushes(struct account *account);
