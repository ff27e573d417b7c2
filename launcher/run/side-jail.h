/* An side jail: a short Jail before the launch's own, with the tools on PATH, and no project,
 * state, credential, input or network. What it says on standard error is dropped. */
#pragma once

#include "jail/jail.h"
#include "launcher/config/request.h"

/* For @command, under what @outer hides. The caller adds its grants, and owns it. */
Policy *side_jail_new(const Policy *outer, const Launch *launch, char **command);

/* Returns its status; or -1 if it did not start, or took more than @seconds. @output may be -1. */
int side_jail_run(const Policy *side_jail, Policy *outer, const JailPrograms *programs, int output,
                  unsigned seconds);
