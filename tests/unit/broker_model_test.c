/* Random turns of many ops, with crashes between and during them, compared with the ledger. */
#include "support/drain.h"
#include "support/move.h"

enum {
    ROCKSDB_ROUNDS = 2000,
    POSTGRES_ROUNDS = 700,
    MAX_MOVES = 12,
    ROUNDS_PER_FULL_AUDIT = 10,
};

enum mishap {
    NO_MISHAP,
    LOST_COMMIT,
    UNCERTAIN_COMMIT,
    FAILED_READS,
    RESTART,
    MISHAPS
};

/* Putting back has no weight: it may only open a turn, where the ledger knows what is there. */
static const struct {
    const struct move_type *type;
    size_t weight;
} repertoire[] = {
    {&send_move, 50},        {&cancel_move, 3},      {&settle_move, 70},   {&session_move, 16},
    {&commit_move, 8},       {&receive_move, 60},    {&deferred_move, 12}, {&stop_move, 6},
    {&accept_named_move, 6}, {&accept_next_move, 8}, {&peek_move, 10},     {&purge_move, 4},
    {&create_move, 8},       {&delete_move, 1},      {&put_back_move, 0},
};

static struct {
    size_t successes[COUNT_OF(repertoire)];
    size_t mishaps[MISHAPS];
    size_t commits_that_lost_a_lock;
} tally;

static struct list finished; /* Their results are freed last, as some are put back later. */

static struct move *move_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct move, node);
}

static const struct move_type *choose_type(void)
{
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(repertoire); i++) {
        total += repertoire[i].weight;
    }
    size_t index = 0;
    for (size_t roll = roll_below(total); roll >= repertoire[index].weight; index++) {
        roll -= repertoire[index].weight;
    }
    return repertoire[index].type;
}

static void submit(struct list *moves, const struct move_type *type)
{
    struct move *move = ARENA_NEW(&space.arena, struct move);
    move->type = type;
    if (type->submit(move)) {
        list_append(moves, &move->node);
    }
}

static void finish(struct move *move, enum rc expected)
{
    if (!rig_is_answered(&move->op)) {
        fail_msg("turn %zu: \"%s\" is still waiting", (size_t)ledger.turn, move->type->name);
    }
    if (move->op.err.code != expected) {
        fail_msg("turn %zu: \"%s\" gave %d \"%s\", not %d", (size_t)ledger.turn, move->type->name,
                 move->op.err.code, move->op.err.text, expected);
    }
    list_append(&finished, &move->node);
}

/* After an uncertain commit the ops have failed, yet they still hold what they did. */
static void replay(struct move *move, bool turn_failed)
{
    enum rc foreseen = move->type->foresee(move);
    finish(move, turn_failed ? RC_UNAVAILABLE : foreseen);
    if (foreseen == RC_OK) {
        move->type->replay(move);
    }
    for (size_t i = 0; i < COUNT_OF(repertoire); i++) {
        tally.successes[i] += foreseen == RC_OK && repertoire[i].type == move->type;
    }
    tally.commits_that_lost_a_lock += move->type == &commit_move && foreseen == RC_LOCK_LOST;
}

static void replay_turn(struct list *moves, bool turn_failed)
{
    for (struct list_node *node; (node = list_shift(moves));) {
        struct move *move = move_at(node);
        if (move->type->parks && move->type->parks(move)) {
            list_append(&clients.waiting, node);
        } else {
            replay(move, turn_failed);
        }
    }
    ledger_forward();
    LIST_EACH (node, &clients.waiting) {
        if (move_at(node)->type->is_due(move_at(node))) {
            list_remove(&clients.waiting, node);
            replay(move_at(node), turn_failed);
        }
    }
}

static void fail_all(struct list *moves)
{
    for (struct list_node *node; (node = list_shift(moves));) {
        finish(move_at(node), RC_UNAVAILABLE);
    }
}

/* The broker may take a further turn of its own accord, so each round ends with one for certain. */
static void come_to_rest(void)
{
    namespace_turn();
    ledger_begin_turn();
    replay_turn(&(struct list){0}, false);
    LIST_EACH (node, &clients.waiting) {
        assert_false(rig_is_answered(&move_at(node)->op));
    }
}

/* Returns whether the turn failed. */
static bool run_turn(enum mishap mishap)
{
    static const enum commit_fate fates[MISHAPS] = {
        [LOST_COMMIT] = COMMIT_IS_LOST, [UNCERTAIN_COMMIT] = COMMIT_IS_UNCERTAIN};
    struct faulty_store *faults = &space.rig->faults;
    struct transaction_op witness = {0};
    faults->next_commit = fates[mishap];
    faults->reads_fail = mishap == FAILED_READS;
    enum rc rc = PERFORM(broker_commit, &witness, op);
    faults->next_commit = COMMIT_WORKS;
    faults->reads_fail = false;
    if (mishap == NO_MISHAP || mishap == RESTART) {
        assert_ok(rc);
    }
    return rc != RC_OK;
}

/* With moves of one type or, for NULL, of any. */
static void play_round(const struct move_type *type, enum mishap mishap)
{
    /* Reads may also fail in a further turn, unseen. A restart makes the outcome certain. */
    bool restarts = mishap == RESTART || mishap == FAILED_READS;
    struct list moves = {0};
    clients.may_wait = !restarts;
    clients.committed = ledger;
    ledger_begin_turn();
    if (!type && one_in(2)) {
        submit(&moves, &put_back_move);
    }
    for (size_t count = 1 + roll_below(MAX_MOVES); count > 0; count--) {
        submit(&moves, type ? type : choose_type());
    }

    bool failed = run_turn(mishap);
    if (failed && mishap != UNCERTAIN_COMMIT) {
        ledger = clients.committed;
    } else {
        replay_turn(&moves, failed);
    }
    if (failed) {
        fail_all(&moves);
        fail_all(&clients.waiting);
    }
    if (restarts) {
        namespace_restart();
    }
    if (failed || restarts) {
        ledger_drop_locks();
    }
    tally.mishaps[mishap] += failed || mishap == RESTART;
    come_to_rest();
    audit_counts();
}

static void stop_all_waiting(void)
{
    while (clients.waiting.count > 0) {
        play_round(&stop_move, NO_MISHAP);
    }
}

static void create_everything(void)
{
    for (enum role role = 0; role < ROLES; role++) {
        while (!ledger.entities[role].exists) {
            play_round(&create_move, NO_MISHAP);
        }
    }
}

static void play_at_random(void)
{
    static const size_t odds[MISHAPS] = {
        [LOST_COMMIT] = 50, [UNCERTAIN_COMMIT] = 50, [FAILED_READS] = 60, [RESTART] = 100};
    enum mishap mishap = NO_MISHAP;
    for (enum mishap other = LOST_COMMIT; other < MISHAPS; other++) {
        mishap = one_in(odds[other]) ? other : mishap;
    }
    if (mishap == FAILED_READS || mishap == RESTART) {
        stop_all_waiting();
    }
    rig_now_ms += (one_in(20) ? roll_below(90) : roll_below(6)) * SECOND_MS;
    play_round(NULL, mishap);
}

static void wind_up(void)
{
    stop_all_waiting();
    rig_now_ms += 2 * LEDGER_LOCK_MS; /* Past every lock and every scheduled time. */
    come_to_rest();
    drain_everything();
    for (enum role role = ROLES; role-- > 0;) {
        if (ledger.entities[role].exists) {
            namespace_delete(blueprints[role].path);
        }
    }
    namespace_check_empty();
}

static void check_that_everything_happened(void)
{
    for (size_t i = 0; i < COUNT_OF(repertoire); i++) {
        if (tally.successes[i] == 0) {
            fail_msg("\"%s\" never succeeded", repertoire[i].type->name);
        }
    }
    for (enum mishap mishap = LOST_COMMIT; mishap < MISHAPS; mishap++) {
        assert_int_not_equal(tally.mishaps[mishap], 0);
    }
    assert_int_not_equal(tally.commits_that_lost_a_lock, 0);
}

static void the_broker_agrees_with_the_ledger(void **state)
{
    struct site *site = *state;
    memset(&ledger, 0, sizeof ledger);
    memset(&tally, 0, sizeof tally);
    clients = (struct clients){.dice = dice_new()};
    finished = (struct list){0};
    namespace_start(site);
    create_everything();

    size_t rounds = site->on_postgres ? POSTGRES_ROUNDS : ROCKSDB_ROUNDS;
    for (size_t round = 1; round <= rounds; round++) {
        play_at_random();
        if (round % ROUNDS_PER_FULL_AUDIT == 0) {
            audit_contents();
        }
    }
    check_that_everything_happened();
    wind_up();

    LIST_EACH (node, &finished) {
        if (move_at(node)->results) {
            arena_free(move_at(node)->results);
        }
    }
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH_ENGINES(the_broker_agrees_with_the_ledger)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
