/* machine.h: what this process has to work with. These calls block. */
#pragma once

#include <stdint.h>

/* In bytes: the machine's memory, or the limit of a control group around us if that is less. */
uint64_t machine_memory(void);

/* That limit alone; UINT64_MAX if there is none. Takes the directory that holds proc and sys. */
uint64_t machine_memory_limit(const char *root);
