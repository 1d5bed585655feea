#include "server/home.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/random.h"
#include "json/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEY_BYTES = 64,
    SHORT_KEY_BYTES = 32
};

static const struct {
    const char *name;
    size_t bytes;
} key_kinds[KEY_USES] = {
    [KEY_COSMOS] = {"cosmosKey", KEY_BYTES},
    [KEY_COSMOS_SECONDARY] = {"cosmosSecondaryKey", KEY_BYTES},
    [KEY_COSMOS_READ_ONLY] = {"cosmosReadOnlyKey", KEY_BYTES},
    [KEY_COSMOS_SECONDARY_READ_ONLY] = {"cosmosSecondaryReadOnlyKey", KEY_BYTES},
    [KEY_MESSAGING] = {"messagingKey", SHORT_KEY_BYTES},
    [KEY_BLOB] = {"blobKey", KEY_BYTES},
    [KEY_OPERATOR] = {"operatorKey", SHORT_KEY_BYTES},
};

const char *home_file(struct home *home, const char *name)
{
    char *path = mem_printf("%s/%s", home->path, name);
    const char *kept = arena_copy(&home->arena, slice_from(path)).ptr;
    free(path);
    return kept;
}

static enum rc read_file(struct home *home, const char *name, struct slice *out, struct err *err)
{
    struct buffer contents = {0};
    enum rc rc = file_read(home_file(home, name), &contents, err);
    *out = arena_copy(&home->arena, buffer_slice(&contents));
    buffer_free(&contents);
    return rc;
}

/* A lock on the open file, which the system drops however the process ends. */
static enum rc take_lock(struct home *home, struct err *err)
{
    const char *path = home_file(home, "lock");
    home->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (home->lock < 0) {
        return err_system(err, "open %s", path);
    }
    if (fcntl(home->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        return RC_OK;
    }
    if (errno == EAGAIN || errno == EACCES) {
        return err_set(err, RC_UNAVAILABLE, "%s is in use by another process", home->path);
    }
    return err_system(err, "lock %s", path);
}

struct slice key_generate(enum key_use use, struct arena *arena)
{
    char key[KEY_BYTES];
    struct buffer text = {0};
    random_fill(key, sizeof key);
    base64_encode(&text, slice_of(key, key_kinds[use].bytes));
    struct slice kept = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return kept;
}

static enum rc write_node_file(struct home *home, struct err *err)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\n  \"engine\": \"%s\"", home->engine);
    for (enum key_use use = 0; use < KEY_USES; use++) {
        buffer_printf(&text, ",\n  \"%s\": \"%s\"", key_kinds[use].name, home->keys[use].ptr);
    }
    buffer_text(&text, "\n}\n");
    enum rc rc = file_replace(home_file(home, HOME_NODE_FILE), buffer_slice(&text), err);
    buffer_free(&text);
    return rc;
}

enum rc home_replace_key(struct home *home, enum key_use use, struct err *err)
{
    struct slice old = home->keys[use];
    home->keys[use] = key_generate(use, &home->arena);
    enum rc rc = write_node_file(home, err);
    if (rc != RC_OK) {
        home->keys[use] = old;
    }
    return rc;
}

enum rc home_adopt_keys(struct home *home, const struct slice keys[KEY_USES], struct err *err)
{
    bool differs = false;
    for (enum key_use use = 0; use < KEY_USES; use++) {
        if (!slice_equal(home->keys[use], keys[use])) {
            home->keys[use] = arena_copy(&home->arena, keys[use]);
            differs = true;
        }
    }
    return differs ? write_node_file(home, err) : RC_OK;
}

enum rc home_refuse_key(struct home *home, enum key_use use, struct err *err)
{
    return err_set(err, RC_INVALID, "%s: %s must be a string in base64",
                   home_file(home, HOME_NODE_FILE), key_kinds[use].name);
}

static enum rc read_node_file(struct home *home, struct slice *engine, struct err *err)
{
    struct slice text;
    struct json node;
    TRY(read_file(home, HOME_NODE_FILE, &text, err));
    slice_strip_prefix(&text, "\xEF\xBB\xBF"); /* Windows editors add a byte-order mark. */
    if (json_parse(text, &home->arena, &node, err) != RC_OK) {
        return err_wrap(err, "%s", home_file(home, HOME_NODE_FILE));
    }
    *engine = json_get_string(&node, "engine");
    for (enum key_use use = 0; use < KEY_USES; use++) {
        home->keys[use] = json_get_string(&node, key_kinds[use].name);
        if (home->keys[use].len == 0 || !slice_is_alphanumeric_or(home->keys[use], "+/=_")) {
            return home_refuse_key(home, use, err);
        }
    }
    return RC_OK;
}

static enum rc load_keys(struct home *home, struct err *err)
{
    struct slice found;
    enum rc rc = read_node_file(home, &found, err);
    if (rc == RC_NOT_FOUND) {
        for (enum key_use use = 0; use < KEY_USES; use++) {
            home->keys[use] = key_generate(use, &home->arena);
        }
        return write_node_file(home, err);
    }
    /* Starting on the other engine would show an empty store, as if everything had been lost. */
    if (rc == RC_OK && !slice_is(found, home->engine)) {
        return err_set(err, RC_INVALID,
                       "%s belongs to a server on the %.*s engine; %s --store, or use another "
                       "directory",
                       home->path, SLICE_ARG(found), slice_is(found, "embedded") ? "drop" : "give");
    }
    return rc;
}

/* The certificate is written last, so its presence means that the key is there too. */
static enum rc write_authority(struct home *home, struct authority authority, struct err *err)
{
    TRY(file_replace(home_file(home, "ca-key.pem"), authority.private_key, err));
    return file_replace(home_file(home, HOME_AUTHORITY_FILE), authority.certificate, err);
}

static enum rc create_authority(struct home *home, struct err *err)
{
    struct buffer certificate = {0};
    struct buffer key = {0};
    enum rc rc = authority_create(&certificate, &key, err);
    if (rc == RC_OK) {
        rc = write_authority(
            home, (struct authority){buffer_slice(&certificate), buffer_slice(&key)}, err);
    }
    buffer_free(&certificate);
    buffer_free(&key);
    return rc;
}

enum rc home_adopt_authority(struct home *home, struct authority authority, struct err *err)
{
    if (slice_equal(home->authority.certificate, authority.certificate) &&
        slice_equal(home->authority.private_key, authority.private_key)) {
        return RC_OK;
    }
    home->authority.certificate = arena_copy(&home->arena, authority.certificate);
    home->authority.private_key = arena_copy(&home->arena, authority.private_key);
    return write_authority(home, authority, err);
}

static enum rc read_authority(struct home *home, struct err *err)
{
    TRY(read_file(home, HOME_AUTHORITY_FILE, &home->authority.certificate, err));
    return read_file(home, "ca-key.pem", &home->authority.private_key, err);
}

static enum rc load_authority(struct home *home, struct err *err)
{
    if (access(home_file(home, HOME_AUTHORITY_FILE), F_OK) != 0) {
        TRY(create_authority(home, err));
    }
    return read_authority(home, err);
}

enum rc home_peek(const char *path, struct home *out, struct err *err)
{
    struct slice engine;
    *out = (struct home){.lock = -1, .path = path};
    TRY(read_node_file(out, &engine, err));
    return read_authority(out, err);
}

enum rc home_check_restored(const char *path, struct err *err)
{
    char *marker = mem_printf("%s/" HOME_RESTORING_FILE, path);
    bool is_unfinished = access(marker, F_OK) == 0;
    free(marker);
    return is_unfinished
               ? err_set(err, RC_INVALID, "a restore into %s has not finished; run it again", path)
               : RC_OK;
}

enum rc home_open(const char *path, const char *engine, struct home *out, struct err *err)
{
    *out = (struct home){.lock = -1, .engine = engine};
    TRY(path_make_directory(path, err));
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        return err_system(err, "resolve %s", path);
    }
    out->path = arena_copy(&out->arena, slice_from(absolute)).ptr;
    free(absolute);
    TRY(take_lock(out, err));
    unlink(home_file(out, "url")); /* Left by a server that was killed. */
    TRY(load_keys(out, err));
    return load_authority(out, err);
}

void home_close(struct home *home)
{
    if (home->lock >= 0) {
        close(home->lock);
    }
    arena_free(&home->arena);
}

enum rc home_announce(struct home *home, struct slice url, struct err *err)
{
    return file_replace(home_file(home, "url"), url, err);
}

/* Without this check, the key could go to whatever has since taken the port. */
static enum rc check_running(struct home *home, struct err *err)
{
    int fd = open(home_file(home, "lock"), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT) {
        return err_system(err, "open %s", home->path);
    }
    struct flock lock = {.l_type = F_WRLCK};
    bool held = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (fd >= 0) {
        close(fd);
    }
    return held ? RC_OK : err_set(err, RC_UNREACHABLE, "no server is running in %s", home->path);
}

enum rc home_find_server(const char *path, struct arena *arena, struct slice *url,
                         struct slice *key, struct err *err)
{
    struct home home = {.arena = *arena, .path = path};
    struct slice engine;
    enum rc rc = check_running(&home, err);
    if (rc == RC_OK && read_file(&home, "url", url, err) != RC_OK) {
        rc = err_set(err, RC_UNREACHABLE, "the server in %s is not ready yet", path);
    }
    if (rc == RC_OK) {
        rc = read_node_file(&home, &engine, err);
    }
    *key = home.keys[KEY_OPERATOR];
    *arena = home.arena;
    return rc;
}
