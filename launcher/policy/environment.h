/* The command's environment. It starts empty. */
#pragma once

#include "launcher/policy/packages/mirrors.h"
#include "launcher/session/session.h"

/* Sets the variables of @policy, all but the secret one. Refuses an --env that would put another
 * credential or provider in the Account's place, and the silent loss of an exported provider. */
bool environment_compose(Policy *policy, const Request *request, const Session *session,
                         Mirrors *mirrors, GError **error);

/* The user's shell, unless the tools leave it out. */
const char *environment_shell(const Settings *settings);

/* The VariableEntries whose values come from commands. In a Policy those variables are empty. The
 * caller owns the array. */
GPtrArray *environment_list_commands(const Request *request, const Session *session);

/* What gave each variable whose value may be a secret, by name. The caller owns the table. */
GHashTable *environment_list_sources(const Request *request);

/* The names of the exported variables that the finished @policy lacks, in order and in UTF-8. The
 * caller owns them. */
GPtrArray *environment_list_left_out(const Policy *policy);
#define ENVIRONMENT_ADVICE "launch with -e NAME, or list NAME in passEnv"
