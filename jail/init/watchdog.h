/* Init's side of the guard. The command runs under a seccomp filter that makes each call that would
 * change a file wait for the guard; see guard/calls.h. Init keeps the filter's listener too, and
 * hears the guard's heartbeat. Once that stops, the Jail must end, and init lets the calls go on
 * meanwhile, so that the agent can still save its login. */
#pragma once

#include <poll.h>
#include <stdbool.h>

/* Init counts the seconds in which it ran itself, so a suspended machine ends no Jail. */
#define WATCHDOG_SECONDS 5

typedef struct {
    int guard;    /* the channel; -1 if there is no guard, or no longer */
    int listener; /* or -1 */
    int clock;
    int silent_seconds;
} Watchdog;

#define WATCHDOG_NONE ((Watchdog){-1, -1, -1})

/* In the command's process: loads the filter, and sends its listener on @channel. Sends none, and
 * returns false, if there can be no such filter, as below another. */
bool watchdog_trap(int channel, bool may_nest);

/* In init: takes that listener from @channel, and shares it with the @guard. Returns false with
 * errno set. */
bool watchdog_start(Watchdog *watchdog, int guard, int channel);

struct pollfd watchdog_interest(const Watchdog *watchdog);

/* Call it when that is ready. Returns false, once, when the guard is found dead or stalled. */
bool watchdog_step(Watchdog *watchdog, short events);
