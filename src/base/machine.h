/* machine.h: what this process has to work with. These calls block. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In bytes, the least of: the machine's memory, the limit of a control group around us, and what
 * has been allowed. */
uint64_t machine_memory(void);

/* Call before any other thread starts. */
void machine_allow_memory(uint64_t bytes);

/* The size for a cache or buffer: `usual`, or less in proportion where memory is under 4 GB.
 * Only the first call blocks. */
size_t machine_budget(size_t usual);

/* The control group's limit alone; UINT64_MAX if there is none. Takes the directory that holds proc
 * and sys. */
uint64_t machine_memory_limit(const char *root);

/* The cores that it may run on, or the share that a control group allows if that is less. */
double machine_cores(void);

/* That share alone; INFINITY if there is none. Takes the directory that holds proc and sys. */
double machine_core_limit(const char *root);

struct machine_usage {
    uint64_t cpu_ns; /* Since the process started, over all its threads. */
    uint64_t resident_bytes;
};

struct machine_usage machine_usage(void);
