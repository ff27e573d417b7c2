/* The command's environment. It starts empty. */
#pragma once

#include "jail/policy.h"
#include "launcher/launch.h"

/* Where the directory that holds the credential file is, inside. */
#define ENVIRONMENT_LOGIN_PATH "/run/slop/login"

/* Sets the variables of @policy, all but the secret one. Refuses an --env that would put another
 * credential or provider in the Account's place, and the silent loss of an exported provider. */
bool environment_compose(Policy *policy, const Launch *launch, GError **error);

/* The user's shell, unless the tools leave it out. */
const char *environment_shell(const Settings *settings);

/* Runs the commands of projectEnv, outside any Jail. Until then their variables are empty. */
bool environment_run_commands(Policy *policy, const Launch *launch, GError **error);

/* What gave @name, if its value may be a secret; or NULL. */
const char *environment_hidden_source(const Launch *launch, const char *name);
