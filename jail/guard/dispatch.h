/* The thread that serves the Jail's calls; see calls.h. It reads each from the caller's memory, and
 * hands it to those who decide:
 *
 *     git/needs.h        stops a git that would do without a file that the Jail lacks
 *     git/writes.h       makes a call in a git directory, which is read-only in the Jail
 *     beside.h           refuses one beside the project
 *     secrets/masks.h    explains one that a mask will refuse
 *     secrets/claims.h   notes any other, which goes on to the kernel
 *
 * A call for a user namespace comes here too, unless the Jail may nest, to be refused with the
 * reason. So do some connections to Unix sockets, to name a server that the Jail lacks. */
#pragma once

#include <stdbool.h>

/* Starts the thread. It takes the filter's listener from @init. */
void dispatch_start(int init);

/* Whether the Jail may have changed any file's name or content. */
bool dispatch_has_served(void);
