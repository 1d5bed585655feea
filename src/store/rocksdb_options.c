#include "store/rocksdb_options.h"

#include "base/machine.h"
#include "store/store.h"

/* Memory is taken as it is needed, so an idle store uses next to none of this. */
static const size_t LOOKUP_CACHE_SIZE = 256 * MIB;
static const size_t SEQUENTIAL_CACHE_SIZE = 16 * MIB;
static const size_t MAX_WRITE_AHEAD_LOG_SIZE = 256 * MIB; /* Bounds the replay after a crash. */
static const size_t MAX_INFO_LOG_SIZE = 4 * MIB;
static const size_t MIN_SEPARATE_VALUE_SIZE = 4 * KIB;
static const size_t MERGE_READ_SIZE = 2 * MIB;
static const double BLOOM_BITS_PER_KEY = 10;
static const double MEMTABLE_BLOOM_SHARE = 0.02;

enum {
    BACKGROUND_JOBS = 4,
    KEPT_INFO_LOGS = 4,
    MEMTABLES_PER_FAMILY = 3,
    WARNINGS_ONLY = 2,
    CHECKSUM_XXH3 = 4,
    /* A read may look in this many sorted runs, and a byte is rewritten about three times. */
    SORTED_RUNS = 10,
    RUNS_THAT_SLOW_WRITES = 30,
    RUNS_THAT_STOP_WRITES = 45,
    RUNS_MERGED_AT_LEAST = 4,
    SIMILAR_SIZE_PERCENT = 20,
};

static const struct family_tuning {
    size_t memtable_size;
    size_t block_size;
    /* Read in order and seldom twice, so it must not push other blocks out of the cache. */
    bool sequential;
} tunings[FAMILY_COUNT] = {
    [FAMILY_DATA] = {64 * MIB, 4 * KIB, false},
    [FAMILY_LOG] = {32 * MIB, 64 * KIB, true},
    [FAMILY_INDEX] = {32 * MIB, 4 * KIB, false},
    [FAMILY_BODIES] = {32 * MIB, 32 * KIB, true},
};

rocksdb_options_t *tuned_database_options(void)
{
    rocksdb_options_t *options = rocksdb_options_create();
    /* The default mode would drop everything after damage in the middle of the log, silently. */
    rocksdb_options_set_wal_recovery_mode(options,
                                          rocksdb_tolerate_corrupted_tail_records_recovery);
    rocksdb_options_set_max_total_wal_size(options, MAX_WRITE_AHEAD_LOG_SIZE);
    rocksdb_options_set_max_background_jobs(options, BACKGROUND_JOBS);
    rocksdb_options_compaction_readahead_size(options, machine_budget(MERGE_READ_SIZE));
    /* Writers wait for a sync, which is too long to spin for. */
    rocksdb_options_set_enable_write_thread_adaptive_yield(options, false);
    rocksdb_options_set_avoid_unnecessary_blocking_io(options, true);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    rocksdb_options_set_stats_persist_period_sec(options, 0);
    rocksdb_options_set_info_log_level(options, WARNINGS_ONLY);
    rocksdb_options_set_max_log_file_size(options, MAX_INFO_LOG_SIZE);
    rocksdb_options_set_keep_log_file_num(options, KEPT_INFO_LOGS);
    return options;
}

/* Keys that arrive in no order would be rewritten ten times and more by levelled compaction, which
 * then takes most of the processor. Merging runs of similar size takes more disk instead. */
static void use_tiered_compaction(rocksdb_options_t *options)
{
    rocksdb_universal_compaction_options_t *tiers = rocksdb_universal_compaction_options_create();
    rocksdb_universal_compaction_options_set_size_ratio(tiers, SIMILAR_SIZE_PERCENT);
    rocksdb_universal_compaction_options_set_min_merge_width(tiers, RUNS_MERGED_AT_LEAST);
    rocksdb_options_set_compaction_style(options, rocksdb_universal_compaction);
    rocksdb_options_set_universal_compaction_options(options, tiers);
    rocksdb_universal_compaction_options_destroy(tiers);
    rocksdb_options_set_level0_file_num_compaction_trigger(options, SORTED_RUNS);
    rocksdb_options_set_level0_slowdown_writes_trigger(options, RUNS_THAT_SLOW_WRITES);
    rocksdb_options_set_level0_stop_writes_trigger(options, RUNS_THAT_STOP_WRITES);
}

/* Trimming makes every table of a log overlap the others, so each merge would rewrite it all. Large
 * entries go in files of their own, which the janitor frees. */
static void keep_large_values_apart(rocksdb_options_t *options)
{
    rocksdb_options_set_enable_blob_files(options, true);
    rocksdb_options_set_min_blob_size(options, MIN_SEPARATE_VALUE_SIZE);
    rocksdb_options_set_blob_gc_age_cutoff(options, 1);
}

static char *stem_of(void *state, const char *key, size_t len, size_t *stem_len)
{
    (void)state;
    *stem_len = len - STORE_INDEX_SUFFIX_SIZE;
    return (char *)key;
}

static unsigned char has_stem(void *state, const char *key, size_t len)
{
    (void)state;
    (void)key;
    return len > STORE_INDEX_SUFFIX_SIZE;
}

static const char *stem_rule_name(void *state)
{
    (void)state;
    return "holdfast.stem";
}

static void free_nothing(void *state)
{
    (void)state;
}

static rocksdb_options_t *family_options(const struct family_tuning *tuning, rocksdb_cache_t *cache)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_write_buffer_size(options, machine_budget(tuning->memtable_size));
    rocksdb_options_set_max_write_buffer_number(options, MEMTABLES_PER_FAMILY);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, tuning->sequential);
    rocksdb_options_set_compression(options, rocksdb_no_compression);

    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_block_size(table, tuning->block_size);
    rocksdb_block_based_options_set_checksum(table, CHECKSUM_XXH3);
    if (!tuning->sequential) {
        /* Every insert first looks for a key that is not there. */
        rocksdb_block_based_options_set_filter_policy(
            table, rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS_PER_KEY));
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, MEMTABLE_BLOOM_SHARE);
        rocksdb_options_set_memtable_whole_key_filtering(options, true);
        use_tiered_compaction(options);
    }
    if (tuning == &tunings[FAMILY_LOG]) {
        keep_large_values_apart(options);
    }
    if (tuning == &tunings[FAMILY_INDEX]) {
        rocksdb_options_set_prefix_extractor(
            options, rocksdb_slicetransform_create(NULL, free_nothing, stem_of, has_stem, has_stem,
                                                   stem_rule_name));
        rocksdb_block_based_options_set_whole_key_filtering(table, false);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
    return options;
}

void tuned_family_options(rocksdb_options_t *options[FAMILY_COUNT])
{
    /* The options share ownership of the caches, and the database will. */
    rocksdb_cache_t *lookups = rocksdb_cache_create_lru(machine_budget(LOOKUP_CACHE_SIZE));
    rocksdb_cache_t *sequential = rocksdb_cache_create_lru(machine_budget(SEQUENTIAL_CACHE_SIZE));
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const struct family_tuning *tuning = &tunings[family];
        options[family] = family_options(tuning, tuning->sequential ? sequential : lookups);
    }
    rocksdb_cache_destroy(lookups);
    rocksdb_cache_destroy(sequential);
}
