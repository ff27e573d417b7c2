#include "jail/guard/pulse.h"

#include <glib.h>

#include "jail/sys/channel.h"

#define PULSES_PER_SECOND 2

static int job_pulses[WORKER_COUNT]; /* for how long each has been at its job; 0 without one */

static void *
beat(void *init)
{
    for (;; g_usleep(G_USEC_PER_SEC / PULSES_PER_SECOND)) {
        bool is_stuck = false;
        for (int *pulses = job_pulses; pulses < job_pulses + WORKER_COUNT; pulses++) {
            int count = g_atomic_int_get(pulses);
            g_atomic_int_compare_and_exchange(pulses, count, count + (count > 0));
            is_stuck |= count > PULSE_JOB_SECONDS * PULSES_PER_SECOND;
        }
        if (!is_stuck)
            channel_tell(GPOINTER_TO_INT(init), PACKET_PULSE, 0);
    }
    return NULL;
}

void
pulse_start(int init)
{
    g_thread_unref(g_thread_new(NULL, beat, GINT_TO_POINTER(init)));
}

void
pulse_begin_job(Worker worker)
{
    g_atomic_int_set(&job_pulses[worker], 1);
}

void
pulse_end_job(Worker worker)
{
    g_atomic_int_set(&job_pulses[worker], 0);
}
