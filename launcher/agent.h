/* Agent Profiles: what each agent needs. Adding an agent is adding a row in agent.c. */
#pragma once

#include "accounts/account.h"

/* What stands for the agent, in state directories, when a launch has none. */
#define AGENT_NONE "slop-shell"

typedef struct {
    const char *name; /* its verb, its program and its state directory */
    const char *install_command;

    const char *state_variable;
    const char *exchange_variable;
    const char *const *variables; /* NAME=VALUE; all lists end with NULL */
    const char *const *hosts;

    const char *credential_file;
    const char *credential_variable;       /* names the directory that holds that file */
    const char *const *identity_variables; /* any of these would override an Account */

    /* A JSON file in the state directory, and the values there that skip first-run screens.
     * @key is the API key, or NULL. */
    const char *first_run_file;
    json_t *(*first_run)(const char *project, const char *key);
} Agent;

/* All of them, up to one with no name. */
extern const Agent agents[];

/* The agent called @name, or NULL with @error naming the known ones. */
const Agent *agent_find(const char *name, GError **error);
