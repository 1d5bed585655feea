/* machine.h: what this process has to work with. These calls block. */
#pragma once

#include <stdint.h>

/* In bytes: the machine's memory, or the limit of a control group around us if that is less. */
uint64_t machine_memory(void);

/* That limit alone; UINT64_MAX if there is none. Takes the directory that holds proc and sys. */
uint64_t machine_memory_limit(const char *root);

/* The cores that it may run on, or the share of them that a control group allows if that is less. */
double machine_cores(void);

/* That share alone; infinite if there is none. */
double machine_core_limit(const char *root);

/* What it has used: since it started, and now. */
double process_cpu_seconds(void);
uint64_t process_resident_bytes(void);
