#include "cli/confirm.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MAX_ANSWER_SIZE = 80
};

enum rc confirm(const struct arguments *arguments, const char *deed, struct err *err)
{
    if (argument(arguments, "yes")) {
        return RC_OK;
    }
    if (!isatty(STDIN_FILENO)) {
        return err_set(err, RC_FORBIDDEN, "this would %s; give --yes to go ahead", deed);
    }
    fprintf(stderr, "This will %s. Go ahead? [y/N] ", deed);
    char line[MAX_ANSWER_SIZE];
    struct slice answer = slice_trim(slice_from(fgets(line, sizeof line, stdin)), " \r\n");
    if (!slice_is_nocase(answer, "y") && !slice_is_nocase(answer, "yes")) {
        return err_set(err, RC_FORBIDDEN, "nothing was changed");
    }
    return RC_OK;
}
