/* The variables of projectEnv whose values come from commands. Those run outside any Jail. */
#pragma once

#include "launcher/session/session.h"

/* Appends a Secret of the form NAME=VALUE to @pairs for each. */
bool variables_run_commands(const Policy *policy, const Request *request, const Session *session,
                            GPtrArray *pairs, GError **error);
