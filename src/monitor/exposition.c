#include "monitor/exposition.h"

/* Up to here, a double holds every whole number. */
static const double EXACT_LIMIT = 0x1p53;

static void write_label(struct buffer *out, struct label label)
{
    buffer_byte(out, out->len == 0 ? '{' : ',');
    buffer_text(out, label.name);
    buffer_text(out, "=\"");
    for (size_t i = 0; i < label.value.len; i++) {
        char byte = label.value.ptr[i];
        if (byte == '\\' || byte == '"' || byte == '\n') {
            buffer_byte(out, '\\');
        }
        buffer_byte(out, byte == '\n' ? 'n' : (uint8_t)byte);
    }
    buffer_byte(out, '"');
}

static void set_labels(struct exposition *exposition, const struct label *labels)
{
    exposition->labels.len = 0;
    write_label(&exposition->labels, exposition->common);
    for (; labels->name; labels++) {
        write_label(&exposition->labels, *labels);
    }
}

static void write_line(struct exposition *exposition, size_t column, const char *suffix,
                       double value)
{
    struct buffer *out = &exposition->columns[column];
    buffer_text(out, exposition->metrics[column].name);
    buffer_text(out, suffix);
    buffer_append(out, buffer_slice(&exposition->labels));
    buffer_text(out, "} ");
    if (value >= 0 && value < EXACT_LIMIT && value == floor(value)) {
        buffer_decimal(out, (uint64_t)value);
    } else {
        buffer_printf(out, "%.15g", value);
    }
    buffer_byte(out, '\n');
}

void exposition_begin_table(struct exposition *exposition, const struct metric *metrics,
                            size_t count)
{
    exposition->metrics = metrics;
    exposition->metric_count = count;
    exposition->columns = mem_zeroed(count, sizeof *exposition->columns);
}

void exposition_add_row(struct exposition *exposition, const struct label *labels,
                        const double *values)
{
    set_labels(exposition, labels);
    for (size_t column = 0; column < exposition->metric_count; column++) {
        if (!isnan(values[column])) {
            write_line(exposition, column, "", values[column]);
        }
    }
}

void exposition_add_histogram(struct exposition *exposition, const struct label *labels,
                              const struct distribution *distribution)
{
    set_labels(exposition, labels);
    size_t own_labels_len = exposition->labels.len;
    uint64_t up_to_limit = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        double limit = bucket_limit_seconds(bucket);
        if (isinf(limit)) {
            buffer_text(&exposition->labels, ",le=\"+Inf\"");
        } else {
            buffer_printf(&exposition->labels, ",le=\"%g\"", limit);
        }
        up_to_limit += distribution->buckets[bucket];
        write_line(exposition, 0, "_bucket", (double)up_to_limit);
        exposition->labels.len = own_labels_len;
    }
    write_line(exposition, 0, "_sum", distribution->total_seconds);
    write_line(exposition, 0, "_count", (double)distribution->count);
}

void exposition_end_table(struct exposition *exposition)
{
    static const char *const types[] = {
        [GAUGE] = "gauge", [COUNTER] = "counter", [HISTOGRAM] = "histogram"};
    for (size_t column = 0; column < exposition->metric_count; column++) {
        const struct metric *metric = &exposition->metrics[column];
        buffer_printf(exposition->out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                      metric->name, types[metric->type]);
        buffer_append(exposition->out, buffer_slice(&exposition->columns[column]));
        buffer_free(&exposition->columns[column]);
    }
    free(exposition->columns);
    buffer_free(&exposition->labels);
}
