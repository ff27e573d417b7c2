/* slop-blocked: stands in a Jail for a program that is not to run there. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/sys/exit-status.h"

int
main(void)
{
    dprintf(STDERR_FILENO, BLOCKED_FORMAT "\n", program_invocation_short_name);
    _exit(STATUS_BLOCKED);
}
