/* Becoming the command: its presets, the limit on what it can execute, its environment. Init's
 * child does this, so that init never holds the credential. */
#pragma once

/* Runs what @conf_fd describes, with @streams as its standard streams, as the foreground job of
 * @terminal unless that is -1. If it cannot, says why and exits with a status from
 * sys/exit-status.h. */
_Noreturn void command_exec(int conf_fd, const int streams[3], int terminal);
