/* Running an Account's keyCommand. It runs outside any Jail, so nothing that a Jail could have
 * written may have a say in it: not through the working directory, PATH, or another variable. */
#pragma once

#include "launcher/host/exposure.h"
#include "vault/secret.h"

#define KEY_COMMAND_SECONDS 120 /* a person may have to unlock something */

/* What the shell command @command, run in @directory, prints. The error's message is a clause. The
 * caller owns the result. */
Secret *key_command_run(const char *command, const char *directory, Exposure *exposure,
                        size_t limit, GError **error);
