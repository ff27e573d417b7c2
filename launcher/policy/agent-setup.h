/* Setting a built-in agent up, so that it uses the launch's credential at that one's provider and
 * keeps to the administrator's policy. Where the agent has settings that outrank all that a Jail
 * can write, slop uses them. The rest is checked by slop-preflight; see agents/preflight/config.h.
 */
#pragma once

#include "jail/policy.h"
#include "launcher/session/session.h"

typedef struct Setup {
    Policy *policy;
    const Request *request;
    const Session *session;
    bool is_agent;     /* the command is the agent */
    json_t *preflight; /* its configuration */
} Setup;

/* Call it once @policy has the key, and the Endpoints are offered. */
bool setup_agent(Policy *policy, const Request *request, const Session *session, bool is_agent,
                 GError **error);

/* The program that the command is in the end. The caller owns the path. */
char *setup_program(const Policy *policy);

typedef enum {
    OWNER_PROJECT,
    OWNER_STATE,         /* without an Account, these settings may choose a provider */
    OWNER_ADMINISTRATOR, /* likewise */
} Owner;

/* Has a file checked against @rules. The path @name is relative to the project, is relative to the
 * state directory, or is absolute. Returns the source's object, or NULL if there is no check. */
json_t *setup_check(const Setup *setup, Owner owner, const char *name, const GPtrArray *rules);

/* What follows a setting's name and place in a refusal. The caller owns it. */
char *setup_verdict(const Request *request, const Session *session, Owner owner);

AgentSetUp claude_set_up, codex_set_up, opencode_set_up, pi_set_up;
