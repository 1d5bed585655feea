/* runtime.h: threads, time and chance, all on one thread and all decided by a seed.
 * It defines the functions of base/pool.h, inbox.h, random.h and report.h, so the linker leaves the
 * real ones out. A call that blocks runs other tasks until it is answered, and takes no time. */
#pragma once

#include "base/pool.h"

void runtime_begin(uint64_t seed, bool traces);
void runtime_end(void);

/* Steady, and above 0. */
uint64_t runtime_now_ms(void);

/* Its tasks run in any order, like a pool's. */
struct executor *runtime_executor(void);

/* An alarm that is set to ring sooner stays as it is. It never rings inside a blocked call. */
void runtime_set_alarm(struct alarm *alarm, uint64_t delay_ms);
void runtime_cancel_alarm(struct alarm *alarm);

/* Runs one task or alarm that is due. False if there is none. */
bool runtime_step(void);
void runtime_run_for(uint64_t ms);

/* From 0 to bound - 1. */
size_t any_below(size_t bound);
bool one_in(size_t chances);
#define ANY_OF(array) ((array)[any_below(COUNT_OF(array))])

/* Prints a line if the history is being replayed. */
PRINTF_LIKE(1) void trace(const char *format, ...);

/* Fails the test unless the condition holds. The rest says what went wrong. */
#define require(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
_Noreturn PRINTF_LIKE(1) void violation(const char *format, ...);
