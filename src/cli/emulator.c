#include "cli/emulator.h"

#include "base/report.h"

#include <unistd.h>

static const char *const well_known_files[EMULATOR_FILES] = {
    "/ServiceBus_Emulator/ConfigFiles/Config.json",
    "/Eventhubs_Emulator/ConfigFiles/Config.json",
};

static enum rc read_port(struct server_options *options, struct err *err)
{
    struct slice text = slice_from(getenv("EMULATOR_HTTP_PORT"));
    if (text.len == 0) {
        return RC_OK;
    }
    uint64_t port = 0;
    bool valid = slice_to_u64(text, &port) && port > 0 && port <= UINT16_MAX;
    int moved = valid ? (int)port + options->port_offset : 0;
    if (moved <= 0 || moved > UINT16_MAX) {
        return err_set(err, RC_INVALID,
                       "EMULATOR_HTTP_PORT, with any --port-offset, must be from 1 to %d",
                       UINT16_MAX);
    }
    options->administration_port = (int)port;
    return RC_OK;
}

enum rc emulator_read_environment(struct server_options *options, struct err *err)
{
    for (size_t i = 0; i < EMULATOR_FILES; i++) {
        if (access(well_known_files[i], F_OK) == 0) {
            options->settings_files[options->settings_file_count++] = well_known_files[i];
        }
    }
    if (slice_from(getenv("CERT_PATH")).len > 0) {
        report(SEVERITY_WARNING, "CERT_PATH is not used: the server issues its own certificate");
    }
    return read_port(options, err);
}

/* Testcontainers waits for all three of Azurite's lines, and for Java wants the last line to end in
 * CR LF. */
void emulator_write_readiness(struct buffer *out)
{
    buffer_text(out, "Blob service is successfully listening\n");
    buffer_text(out,
                "Not served, but harnesses wait for: Queue service is successfully listening\n");
    buffer_text(out,
                "Not served, but harnesses wait for: Table service is successfully listening\n");
    buffer_text(out, "Emulator Service is Successfully Up!\n");
    buffer_text(out, "Started\r\n");
}
