/* Telling init, twice a second, that the guard works; see init/watchdog.h. The pulse stops with the
 * process, and when one of its threads has been at one job for too long. */
#pragma once

#include "jail/guard/conf.h"

#define PULSE_JOB_SECONDS (2 * GUARD_SCAN_SECONDS)

typedef enum {
    WORKER_MAIN,
    WORKER_CALLS,
    WORKER_COUNT
} Worker;

void pulse_start(int init);

void pulse_begin_job(Worker worker);
void pulse_end_job(Worker worker);
