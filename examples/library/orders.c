/* orders.c: sends one order twice, and has a processor store it and ask for its shipment once.
 * It needs the entities of examples/outbox/settings.json, and what `holdfast env` prints. */
#include <holdfast.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

enum {
    COPIES = 2,
    POLL_NS = 10 * 1000 * 1000
};

static void check(enum hf_code code, const struct hf_error *error)
{
    if (code != HF_OK) {
        fprintf(stderr, "%s: %s\n", hf_code_name(code), error->message);
        exit(EXIT_FAILURE);
    }
}

static enum hf_code store_order(void *orders, const struct hf_message *message,
                                struct hf_work *work, struct hf_error *error)
{
    const char *order = message->body.data;
    struct hf_operation write = {.verb = HF_CREATE, .json = order};
    struct hf_outgoing shipment = {.to = "shipments", .json = order};
    if (hf_work_begin(work, orders, hf_string(message->subject), error) != HF_OK ||
        hf_work_write(work, &write, error) != HF_OK ||
        hf_work_send(work, &shipment, error) != HF_OK) {
        return error->code;
    }
    return HF_OK;
}

static void send_order_twice(struct hf_namespace *space)
{
    struct hf_error error;
    struct hf_message order = {
        .id = "order-anchor-1",
        .subject = "anchor-1",
        .body = hf_text("{\"id\": \"anchor-1\", \"product\": \"anchor\"}"),
    };
    struct hf_sender *sender = hf_sender_open(space, "orders");
    for (int copy = 0; copy < COPIES; copy++) {
        check(hf_send(sender, &order, 1, &error), &error);
    }
    hf_sender_close(sender);
}

static void process_orders(struct hf_namespace *space, struct hf_container *orders)
{
    struct hf_error error;
    struct hf_processor_options options = {
        .space = space,
        .entity = "orders",
        .handler = store_order,
        .context = orders,
        .containers = &orders,
        .container_count = 1,
    };
    struct hf_processor *processor = NULL;
    check(hf_processor_start(&options, &processor, &error), &error);
    struct hf_processor_counts counts = {0};
    while (counts.handled + counts.repeated + counts.dead_lettered < COPIES) {
        thrd_sleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        counts = hf_processor_counts(processor);
    }
    hf_processor_stop(processor);
    printf("%" PRIu64 " handled, %" PRIu64 " repeated\n", counts.handled, counts.repeated);
}

static void print_orders_of(struct hf_container *orders, const char *product)
{
    struct hf_error error;
    struct hf_query_options options = {
        .sql = "SELECT VALUE c.id FROM c WHERE c.product = @product",
        .parameters = &(struct hf_pair){"@product", hf_string(product)},
        .parameter_count = 1,
    };
    struct hf_query *query = NULL;
    check(hf_query_open(orders, &options, &query, &error), &error);
    const char *row = NULL;
    enum hf_code code;
    while ((code = hf_query_next(query, &row, &error)) == HF_OK && row) {
        puts(row);
    }
    check(code, &error);
    hf_query_close(query);
}

int main(void)
{
    struct hf_error error;
    struct hf_account_options options = {.endpoint = getenv("COSMOS_ENDPOINT"),
                                         .key = getenv("COSMOS_KEY")};
    struct hf_account *account = NULL;
    struct hf_container *orders = NULL;
    struct hf_namespace *space = NULL;
    check(hf_account_open(&options, &account, &error), &error);
    check(hf_container_open(account, "shop", "orders", &orders, &error), &error);
    check(hf_namespace_open(getenv("SERVICEBUS_CONNECTION_STRING"), NULL, &space, &error), &error);

    send_order_twice(space);
    process_orders(space, orders);
    print_orders_of(orders, "anchor");

    hf_namespace_close(space);
    hf_container_close(orders);
    hf_account_close(account);
    return EXIT_SUCCESS;
}
