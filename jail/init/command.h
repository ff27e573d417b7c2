/* Becoming the command: its presets, the limit on what it can execute, its environment. Init's
 * child does this, so that init never holds the credential. */
#pragma once

/* Runs what @conf_fd describes, with @streams as its standard streams, as the foreground job of
 * @terminal unless that is -1. If it cannot, says why and exits with a status from
 * sys/exit-status.h. */
_Noreturn void command_exec(int conf_fd, const int streams[3], int terminal, int prelude);

/* Before that, and before the command may run: starts the prelude if it can, so that it is loaded
 * by then. Returns its channel for command_exec, or -1. @errors is the command's standard error. */
int command_prepare(int conf_fd, int errors);
