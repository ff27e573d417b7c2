/* The wrapper's part of uv's release age; uv-age.h says how the age is set.
 *
 * A project's indexes come before the user's file, so the age can be put before them only in a file
 * that takes the place of both. uv itself tells whether that file changes anything else. */
#pragma once

#include "launcher/policy/packages/inside/command.h"

/* Sets what the command does, and gives it the age if it has a topic. */
void uv_prepare(Cmdline *command);

/* Takes the age out of what uv has recorded, once it has ended with the wait @status. */
void uv_finish(const Cmdline *command, int status);
