/* output.c: writes a draft beside the destination, and renames it or removes it. */
#include "cli/output.h"

#include "base/file.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile draft_to_remove;

static void remove_draft_and_end(int signal_number)
{
    if (draft_to_remove) {
        unlink(draft_to_remove);
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_when_interrupted(const char *draft)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    draft_to_remove = draft;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* One that was ignored, as under nohup, stays so. */
        if (signal(signals[i], remove_draft_and_end) == SIG_IGN) {
            signal(signals[i], SIG_IGN);
        }
    }
}

static enum rc open_draft(struct output *output, struct err *err)
{
    char *draft = mem_printf("%s.partial-XXXXXX", output->path);
    int fd = mkstemp(draft);
    if (fd < 0) {
        enum rc rc = err_system(err, "create %s", output->path);
        free(draft);
        return rc;
    }
    remove_when_interrupted(draft);
    output->draft = draft;
    output->stream = mem_require(fdopen(fd, "w"));
    return RC_OK;
}

enum rc output_open(struct output *output, const char *path, struct err *err)
{
    if (strcmp(path, "-") == 0) {
        *output = (struct output){.stream = stdout, .path = "the output"};
        return RC_OK;
    }
    *output = (struct output){.path = path};
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode)) {
        return open_draft(output, err);
    }
    /* Renaming would replace a device, a pipe or a link with a plain file. */
    output->stream = fopen(path, "we");
    return output->stream ? RC_OK : err_system(err, "open %s", path);
}

enum rc output_write(struct output *output, struct slice bytes, struct err *err)
{
    if (fwrite(bytes.ptr, 1, bytes.len, output->stream) != bytes.len ||
        fflush(output->stream) != 0) {
        return err_system(err, "write %s", output->path);
    }
    return RC_OK;
}

static enum rc publish(const struct output *output, struct err *err)
{
    if (fsync(fileno(output->stream)) != 0) {
        return err_system(err, "write %s", output->path);
    }
    return file_rename(output->draft, output->path, err);
}

enum rc output_close(struct output *output, enum rc outcome, struct err *err)
{
    if (output->draft) {
        outcome = outcome == RC_OK ? publish(output, err) : outcome;
        if (outcome != RC_OK) {
            unlink(output->draft);
        }
        draft_to_remove = NULL;
        free(output->draft);
    }
    if (output->stream != stdout && fclose(output->stream) != 0 && outcome == RC_OK) {
        return err_system(err, "write %s", output->path);
    }
    return outcome;
}
