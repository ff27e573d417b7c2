/* Which slots of a staging directory are taken. Podman removes containers without a word to the
 * supervisor, so a slot is freed when a later list of the containers lacks it. A number is never
 * used twice. */
#pragma once

#include "jail/proxy/podman/staging.h"

#define CONTAINERS_MAX 64
#define MOUNTS_MAX 32 /* for each */

/* A worker's request, in the form of sys/conf.h. */
#define SLOT_IN_USE "in-use" /* a number that one of the containers has */
#define SLOT_SOURCE "source" /* a path, after one of these letters */
#define SLOT_READ 'r'
#define SLOT_WRITE 'w'

/* @staging must last. */
void slots_init(Staging *staging);

/* A slot for a worker that was started at the monotonic time @since; or 0 with @error set. */
unsigned slots_take(const GString *request, gint64 since, GError **error);

/* The worker that took @number has ended, so its container exists by now or never will. */
void slots_settle(unsigned number);

/* Whether the container at @number may start, which counts as its start. One with bind mounts
 * starts only once: the runtime looks their targets up anew each time, in a root where the
 * container may have left links, and so past the filter's checks. */
bool slots_may_start(unsigned number);
