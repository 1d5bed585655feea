#include "support/random_items.h"

#define PICK(dice, choices) (choices)[dice_below((dice), COUNT_OF(choices))]

/* Long strings start alike, and end around the length at which the index cuts them. */
static void write_scalar(struct buffer *out, struct dice *dice)
{
    static const char *const plain[] = {
        "null",   "true",         "false", "0",     "-0.0",  "1",     "2",
        "2.5",    "-3",           "1e9",   "\"\"",  "\"a\"", "\"b\"", "\"ab\"",
        "\"aé\"", "\"a\\u0000\"", "1",     "\"a\"",
    };
    static const int lengths[] = {110, 124, 125, 126, 127, 128, 200};
    if (dice_one_in(dice, 5)) {
        buffer_printf(out, "\"a%0*d\"", PICK(dice, lengths), (int)dice_below(dice, 3));
    } else {
        buffer_text(out, PICK(dice, plain));
    }
}

static void write_array(struct buffer *out, struct dice *dice, bool of_objects)
{
    buffer_byte(out, '[');
    for (size_t count = dice_below(dice, 4), i = 0; i < count; i++) {
        buffer_text(out, i > 0 ? "," : "");
        buffer_text(out, of_objects ? "{\"x\":" : "");
        write_scalar(out, dice);
        buffer_text(out, of_objects ? "}" : "");
    }
    buffer_byte(out, ']');
}

static void write_property(struct buffer *out, struct dice *dice, const char *name)
{
    if (dice_one_in(dice, 6)) {
        return;
    }
    buffer_printf(out, ",\"%s\":", name);
    if (dice_one_in(dice, 12)) {
        write_array(out, dice, false);
    } else if (dice_one_in(dice, 12)) {
        buffer_text(out, "{\"x\":1}");
    } else {
        write_scalar(out, dice);
    }
}

void random_item(struct buffer *out, struct dice *dice, size_t partition, size_t id)
{
    static const char *const lifetimes[] = {"-1", "30", "200"};
    buffer_printf(out, "{\"id\":\"i%zu\",\"pk\":\"p%zu\",\"n\":%d", id, partition,
                  (int)dice_below(dice, 50));
    write_property(out, dice, "a");
    write_property(out, dice, "b");
    buffer_text(out, ",\"o\":{\"y\":0");
    write_property(out, dice, "x");
    buffer_text(out, "},\"tags\":");
    write_array(out, dice, false);
    buffer_text(out, ",\"parts\":");
    write_array(out, dice, true);
    if (dice_one_in(dice, 4)) {
        buffer_printf(out, ",\"ttl\":%s", PICK(dice, lifetimes));
    }
    buffer_byte(out, '}');
}

void random_container(struct buffer *out, struct dice *dice, unsigned hash_version, bool expires)
{
    static const char *const paths[] = {
        "\"includedPaths\":[{\"path\":\"/*\"}]",
        "\"includedPaths\":[{\"path\":\"/*\"}],\"excludedPaths\":[{\"path\":\"/pk/?\"}]",
        ("\"includedPaths\":[{\"path\":\"/*\"},{\"path\":\"/o/x/?\"}],"
         "\"excludedPaths\":[{\"path\":\"/o/*\"},{\"path\":\"/tags/[]/?\"},{\"path\":\"/b/?\"}]"),
        ("\"includedPaths\":[{\"path\":\"/a/?\"},{\"path\":\"/parts/*\"}],"
         "\"excludedPaths\":[{\"path\":\"/*\"}]"),
    };
    static const char *const composites[] = {
        "",
        "[{\"path\":\"/a\"},{\"path\":\"/b\",\"order\":\"descending\"}]",
        ("[{\"path\":\"/a\"},{\"path\":\"/b\"}],[{\"path\":\"/pk\"},{\"path\":\"/a\"}],"
         "[{\"path\":\"/b\",\"order\":\"descending\"},{\"path\":\"/n\"}]"),
    };
    buffer_printf(out, "{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":%u},",
                  hash_version);
    buffer_text(out, expires ? "\"defaultTtl\":900," : "");
    if (dice_one_in(dice, 10)) {
        buffer_text(out, "\"indexingPolicy\":{\"indexingMode\":\"none\"}}");
        return;
    }
    const char *chosen_paths = PICK(dice, paths);
    buffer_printf(out, "\"indexingPolicy\":{%s,\"compositeIndexes\":[%s]}}", chosen_paths,
                  PICK(dice, composites));
}

static void write_comparison(struct buffer *out, struct dice *dice)
{
    static const char *const paths[] = {"c.a", "c.a", "c.b", "c.o.x"};
    static const char *const operators[] = {"=", "=", "=", "<", "<=", ">", ">=", "!="};
    const char *path = PICK(dice, paths);
    switch (dice_below(dice, 12)) {
    case 0:
        buffer_printf(out, "c.pk = 'p%d'", (int)dice_below(dice, RANDOM_PARTITIONS));
        return;
    case 1:
        buffer_printf(out, "c.id = 'i%d'", (int)dice_below(dice, RANDOM_IDS));
        return;
    case 2:
        buffer_printf(out, "(c.n BETWEEN %d AND 45)", (int)dice_below(dice, 50));
        return;
    case 3:
        buffer_text(out, "ARRAY_CONTAINS(c.tags, ");
        break;
    case 4:
        buffer_printf(out, "STARTSWITH(%s, ", path);
        break;
    case 5:
        buffer_printf(out, "%s IN (1, 'a', 1, ", path);
        break;
    case 6:
        buffer_printf(out, "EXISTS(SELECT 1 FROM p IN c.parts WHERE p.x %s ",
                      PICK(dice, operators));
        break;
    default:
        buffer_printf(out, "(%s %s ", path, PICK(dice, operators));
    }
    write_scalar(out, dice);
    buffer_byte(out, ')');
}

static void write_condition(struct buffer *out, struct dice *dice, int depth)
{
    if (depth == 0 || dice_one_in(dice, 2)) {
        write_comparison(out, dice);
        return;
    }
    buffer_byte(out, '(');
    write_condition(out, dice, depth - 1);
    buffer_text(out, dice_one_in(dice, 2) ? " AND " : " OR ");
    write_condition(out, dice, depth - 1);
    buffer_byte(out, ')');
}

/* Queries that plans of their own answer, and that the mix below would seldom hit. */
static void write_special_query(struct buffer *out, struct dice *dice)
{
    static const char *const extremes[] = {"MIN(c.n), MAX(c.id)", "MAX(c.n)", "MIN(c.a)",
                                           "MAX(c.b), MIN(c.o.x)", "MAX(c.o.y)"};
    static const char *const comparisons[] = {"<", "<=", ">", ">="};
    static const char *const orders[] = {"c.a, c.b", "c.a, c.b DESC", "c.b", "c.b DESC"};
    if (dice_one_in(dice, 2)) {
        buffer_printf(out, "SELECT %s FROM c", PICK(dice, extremes));
        return;
    }
    buffer_printf(out, "SELECT * FROM c WHERE c.a %s ",
                  dice_one_in(dice, 3) ? PICK(dice, comparisons) : "=");
    write_scalar(out, dice);
    buffer_printf(out, " AND c.b %s ", PICK(dice, comparisons));
    write_scalar(out, dice);
    buffer_printf(out, " ORDER BY %s", PICK(dice, orders));
}

void random_query(struct buffer *out, struct dice *dice)
{
    static const char *const streams[] = {
        "SELECT * FROM c",
        "SELECT * FROM c",
        "SELECT TOP 7 c.id, c.pk FROM c",
        "SELECT c.id, c.pk, t FROM c JOIN t IN c.tags",
    };
    static const char *const orders[] = {
        "c.a",
        "c.a DESC",
        "c.b",
        "c.b DESC",
        "c.o.x",
        "c.n DESC",
        "c._ts",
        "c.id DESC",
        "c.a, c.b DESC",
        "c.a DESC, c.b",
        "c.a DESC, c.b DESC",
        "c.pk, c.a",
    };
    if (dice_one_in(dice, 5)) {
        write_special_query(out, dice);
        return;
    }
    size_t shape = dice_below(dice, 8);
    if (shape < 2) {
        buffer_text(out, shape == 0 ? "SELECT VALUE COUNT(1) FROM c"
                                    : "SELECT c.pk, SUM(c.n) AS n FROM c");
    } else {
        buffer_text(out, PICK(dice, streams));
    }
    if (!dice_one_in(dice, 4)) {
        buffer_text(out, " WHERE ");
        write_condition(out, dice, 2);
    }
    if (shape == 1) {
        buffer_text(out, " GROUP BY c.pk");
    } else if (shape > 3) {
        buffer_printf(out, " ORDER BY %s", PICK(dice, orders));
    }
}
