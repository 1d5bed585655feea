/* hub_report.h: prints what the administration API says of hubs, as tables or as JSON. */
#pragma once

#include "client/namespace.h"

/* The lists are of struct remote_entry. */
struct hub_details {
    struct remote_entry hub;
    struct list groups;
    struct list partitions;
};

enum rc hub_report_list(const struct list *hubs, bool as_json, struct err *err);
enum rc hub_report_details(const struct hub_details *details, bool as_json, struct err *err);
