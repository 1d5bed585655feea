#include "store/postgres_primary.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/report.h"
#include "base/thread.h"
#include "store/postgres_scout.h"

#include <inttypes.h>

enum {
    /* How often each host is asked while all is well, and while the primary is in doubt. */
    PATROL_INTERVAL_MS = 2000,
    SEARCH_INTERVAL_MS = 150,
    /* A statement that takes this long puts the primary in doubt. */
    SLOW_MS = 300,
    /* How long callers wait for a search, before they fail and leave it running. */
    SEARCH_WAIT_MS = 500,
    /* A search that nobody has asked about for this long is over, and its findings are stale. */
    SEARCH_LAPSE_MS = 1000,
    /* A frozen server's kernel keeps its connections alive, so TCP would never give up. */
    MAX_SILENCE_MS = 10000,
    RECHECK_MS = 20,
};

/* The watch on one host. Its task has the scout while `is_out`; the mutex guards the rest. */
struct post {
    struct task task;
    struct pg_primary *primary;
    struct pg_scout scout;
    bool is_out;
    bool is_searching;
    uint64_t sent_ms;
    uint64_t reported_ms; /* When the look that gave `last` began. */
    struct pg_sighting last;
};

struct pg_primary {
    struct pg_url url;
    struct post *posts;
    struct pool *threads;
    atomic_bool is_closing;

    pthread_mutex_t mutex; /* Guards everything below. */
    pthread_cond_t reported;
    struct pg_sighting chosen;
    const struct post *chosen_post; /* NULL until a primary has been seen. */
    uint64_t heard_ms;
    bool is_reachable; /* A new connection is worth trying. */
    bool has_connected;
    uint64_t search_began_ms;
    uint64_t search_wanted_ms;
};

static bool is_chosen(const struct pg_primary *self, const char *server)
{
    return strcmp(self->chosen.server, server) == 0;
}

/* Whether a server that takes writes may replace the one that was chosen. */
static enum rc check_succession(const struct pg_primary *self, const struct post *post,
                                struct err *err)
{
    struct pg_lineage old = self->chosen.lineage;
    struct pg_lineage claimed = post->last.lineage;
    const char *label = post->scout.host->label;
    if (old.system && claimed.system && claimed.system != old.system) {
        return err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s is no copy of the one in use", label);
    }
    if (claimed.timeline < old.timeline) {
        return err_set(err, RC_UNAVAILABLE,
                       "PostgreSQL at %s is a former primary, on timeline %" PRIu64
                       " after %" PRIu64 " was seen",
                       label, claimed.timeline, old.timeline);
    }
    /* On the same host an equal timeline is a restart. On another, it is a standby that was
     * promoted without having followed the primary, and so lacks its commits. */
    bool is_rival = claimed.timeline == old.timeline && post != self->chosen_post;
    if (is_rival && (old.timeline || self->chosen_post->last.role == PG_ROLE_PRIMARY)) {
        return err_set(err, RC_UNAVAILABLE,
                       "PostgreSQL at %s is a rival of the primary, not its successor", label);
    }
    return RC_OK;
}

static void consider(struct pg_primary *self, struct post *post)
{
    struct pg_sighting *seen = &post->last;
    if (seen->role != PG_ROLE_PRIMARY) {
        return;
    }
    if (self->chosen_post && !is_chosen(self, seen->server)) {
        if (check_succession(self, post, &seen->why_not) != RC_OK) {
            seen->role = PG_ROLE_UNKNOWN;
            return;
        }
        if (self->has_connected) {
            report(SEVERITY_INFO, "PostgreSQL's primary is now %s, on timeline %" PRIu64,
                   post->scout.host->label, seen->lineage.timeline);
        }
    }
    self->chosen = *seen;
    self->chosen_post = post;
    self->heard_ms = clock_steady_ms();
    self->is_reachable = true;
}

static void look(struct task *task)
{
    struct post *post = CONTAINER_OF(task, struct post, task);
    struct pg_primary *self = post->primary;
    struct pg_sighting sighting;
    pg_scout_look(&post->scout, post->is_searching, &sighting);

    pthread_mutex_lock(&self->mutex);
    post->last = sighting;
    post->reported_ms = post->sent_ms;
    post->is_out = false;
    consider(self, post);
    pthread_cond_broadcast(&self->reported);
    pthread_mutex_unlock(&self->mutex);
}

static void send_scouts(struct pg_primary *self, bool is_searching)
{
    uint64_t now_ms = clock_steady_ms();
    uint64_t interval_ms = is_searching ? SEARCH_INTERVAL_MS : PATROL_INTERVAL_MS;
    for (struct post *post = self->posts; post < self->posts + self->url.host_count; post++) {
        if (!post->is_out && (!post->sent_ms || now_ms - post->sent_ms >= interval_ms)) {
            post->is_out = true;
            post->is_searching = is_searching;
            post->sent_ms = now_ms;
            executor_post(pool_executor(self->threads), &post->task, look);
        }
    }
}

/* Called by each link that is kept waiting. */
static enum rc keep_waiting(struct pg_link *link, uint64_t waited_ms, struct err *err)
{
    struct pg_primary *self = link->watch.context;
    bool is_connecting = !link->server[0];
    enum rc rc = RC_OK;
    pthread_mutex_lock(&self->mutex);
    if (waited_ms >= SLOW_MS) {
        send_scouts(self, true);
    }
    const char *label = self->chosen.target.host->label;
    uint64_t silence_ms = min_u64(waited_ms, clock_steady_ms() - self->heard_ms);
    bool is_silent = self->chosen_post->last.role == PG_ROLE_SILENT && silence_ms >= MAX_SILENCE_MS;
    if (!is_chosen(self, link->watch.server)) {
        rc = err_set(err, RC_UNAVAILABLE, "PostgreSQL has failed over to %s", label);
    } else if (is_silent || (is_connecting && waited_ms >= self->url.connect_timeout_ms)) {
        rc = err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s does not answer", label);
    }
    pthread_mutex_unlock(&self->mutex);
    return rc;
}

static bool have_all_reported(const struct pg_primary *self)
{
    for (size_t i = 0; i < self->url.host_count; i++) {
        if (self->posts[i].reported_ms < self->search_began_ms) {
            return false;
        }
    }
    return true;
}

static bool is_worth_waiting(const struct pg_primary *self)
{
    if (have_all_reported(self)) {
        return false;
    }
    bool is_early = clock_steady_ms() - self->search_began_ms < SEARCH_WAIT_MS;
    if (self->has_connected) {
        return is_early && !self->is_reachable;
    }
    /* At the start there is no timeline to compare with, so the first to answer must not win. */
    return is_early || !self->is_reachable;
}

static void search(struct pg_primary *self)
{
    uint64_t now_ms = clock_steady_ms();
    if (!self->search_wanted_ms || now_ms - self->search_wanted_ms > SEARCH_LAPSE_MS) {
        self->search_began_ms = now_ms;
    }
    self->search_wanted_ms = now_ms;
    send_scouts(self, true);
    while (is_worth_waiting(self)) {
        condition_wait(&self->reported, &self->mutex, clock_steady_ms() + RECHECK_MS);
        if (!self->is_reachable && !have_all_reported(self)) {
            send_scouts(self, true);
        }
    }
}

static enum rc explain_absence(const struct pg_primary *self, struct err *err)
{
    struct buffer reasons = {0};
    for (const struct post *post = self->posts; post < self->posts + self->url.host_count; post++) {
        buffer_text(&reasons, reasons.len > 0 ? "; " : "");
        if (post->reported_ms < self->search_began_ms || post->last.role == PG_ROLE_PRIMARY) {
            buffer_printf(&reasons, "PostgreSQL at %s does not answer", post->scout.host->label);
        } else {
            buffer_text(&reasons, post->last.why_not.text);
        }
    }
    err_set(err, RC_UNAVAILABLE, "%.*s", SLICE_ARG(buffer_slice(&reasons)));
    buffer_free(&reasons);
    return RC_UNAVAILABLE;
}

static enum rc find(struct pg_primary *self, struct pg_sighting *found, struct err *err)
{
    pthread_mutex_lock(&self->mutex);
    if (!self->is_reachable || !self->has_connected) {
        search(self);
    }
    enum rc rc = self->is_reachable ? RC_OK : explain_absence(self, err);
    self->has_connected |= self->is_reachable;
    *found = self->chosen;
    pthread_mutex_unlock(&self->mutex);
    return rc;
}

static enum rc connect_to(struct pg_primary *self, const struct pg_sighting *found,
                          struct pg_link **out, struct err *err)
{
    struct pg_watch watch = {keep_waiting, self};
    memcpy(watch.server, found->server, sizeof watch.server);
    struct pg_link *link = NULL;
    enum rc rc = pg_link_open(&found->target, watch, &link, err);
    if (rc == RC_OK && strcmp(link->server, found->server) == 0) {
        *out = link;
        return RC_OK;
    }
    if (rc == RC_OK) {
        pg_link_close(link);
        rc = err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s has restarted",
                     found->target.host->label);
    }
    pthread_mutex_lock(&self->mutex);
    if (self->is_reachable && is_chosen(self, found->server)) {
        self->is_reachable = false;
        self->search_wanted_ms = 0;
    }
    pthread_mutex_unlock(&self->mutex);
    return rc;
}

enum rc pg_primary_connect(struct pg_primary *self, struct pg_link **out, struct err *err)
{
    struct pg_sighting found;
    TRY(find(self, &found, err));
    if (connect_to(self, &found, out, err) == RC_OK) {
        return RC_OK;
    }
    /* Another server may have taken over since the scouts were last out. */
    TRY(find(self, &found, err));
    return connect_to(self, &found, out, err);
}

bool pg_primary_is_reached_by(struct pg_primary *self, const struct pg_link *link)
{
    pthread_mutex_lock(&self->mutex);
    /* A deposed primary that waits for no standby goes on answering, and raises no doubt. */
    if (self->url.host_count > 1) {
        send_scouts(self, false);
    }
    bool is_current = is_chosen(self, link->server);
    pthread_mutex_unlock(&self->mutex);
    return is_current;
}

bool pg_primary_lacks_standby(struct pg_primary *self, struct err *warning)
{
    pthread_mutex_lock(&self->mutex);
    send_scouts(self, false);
    struct pg_sighting seen = self->chosen;
    pthread_mutex_unlock(&self->mutex);

    if (seen.role != PG_ROLE_PRIMARY || seen.standbys == PG_STANDBYS_PRESENT) {
        return false;
    }
    const char *consequence =
        seen.standbys == PG_STANDBYS_MISSING
            ? "it requires one, so commits wait until one connects"
            : "unless its storage is replicated in some other way, as on some managed services, "
              "losing that server loses acknowledged writes";
    err_format(warning, "PostgreSQL at %s shows no synchronous standby: %s",
               seen.target.host->label, consequence);
    return true;
}

enum rc pg_primary_new(const char *url, struct pg_primary **out, struct err *err)
{
    struct pg_primary *self = NEW(struct pg_primary);
    if (pg_url_parse(url, &self->url, err) != RC_OK) {
        pg_url_free(&self->url);
        free(self);
        return err->code;
    }
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->reported, NULL);
    self->threads = pool_new("scout", self->url.host_count);
    self->posts = mem_zeroed(self->url.host_count, sizeof *self->posts);
    for (size_t i = 0; i < self->url.host_count; i++) {
        self->posts[i].primary = self;
        self->posts[i].scout =
            (struct pg_scout){&self->url, &self->url.hosts[i], &self->is_closing};
    }
    *out = self;
    return RC_OK;
}

void pg_primary_free(struct pg_primary *self)
{
    if (!self) {
        return;
    }
    self->is_closing = true;
    pool_free(self->threads);
    for (size_t i = 0; i < self->url.host_count; i++) {
        pg_scout_hang_up(&self->posts[i].scout);
    }
    free(self->posts);
    pthread_cond_destroy(&self->reported);
    pthread_mutex_destroy(&self->mutex);
    pg_url_free(&self->url);
    free(self);
}
