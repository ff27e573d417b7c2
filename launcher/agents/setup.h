/* What an agent's set_up works with. Its task is that the agent sends the launch's credential to
 * that credential's provider or nowhere, and keeps to the administrator's policy. Where the agent
 * has settings that outrank all that a Jail can write, it uses them. For the rest it makes rules,
 * and has slop-preflight check the files in the Jail; see preflight/config.h. */
#pragma once

#include "launcher/agents/agent.h"
#include "launcher/agents/preflight/rules.h"

#define SUPPORTS(...) ((const Support[]){__VA_ARGS__, {0}})

/* Where a sealed Account's relay listens in the Jail. */
#define SEALED_PORT 61443 /* beyond those that the kernel hands out */
#define SEALED_ORIGIN "http://127.0.0.1:" G_STRINGIFY(SEALED_PORT)

/* These forbid variables, with @start before their names: those that choose a provider; those that
 * choose a credential; those that slop sets; all three; and a proxy, which could read what is sent.
 */
void setup_forbid_routes(GPtrArray *rules, const Setup *setup, const char *start);
void setup_forbid_credentials(GPtrArray *rules, const Setup *setup, const char *start);
void setup_forbid_own(GPtrArray *rules, const Setup *setup, const char *start);
void setup_forbid_variables(GPtrArray *rules, const Setup *setup, const char *start);
void setup_forbid_proxies(GPtrArray *rules, const char *start);

/* Forbids each header that names a credential, where @start and its name make a key. */
void setup_forbid_headers(GPtrArray *rules, const Setup *setup, const char *start);

/* Exempts the settings @key whose value is a URL of the launch's own provider. */
void setup_exempt_own_urls(GPtrArray *rules, const Setup *setup, const char *key);

/* Whether the launch has a key or a login. */
bool setup_has_credential(const Setup *setup);

/* Where the key of an Account goes, as most clients spell it; NULL if it has no key, or the user
 * has not said. The caller owns it. */
char *setup_base_url(const Setup *setup);

/* If the Account's provider is a gateway that stands in for a built-in one: its base URL, with or
 * without that API's version, which the caller owns. Otherwise NULL. */
char *setup_gateway_url(const Setup *setup, bool has_version);

/* What the agent calls the launch's provider @name. */
const char *setup_name_provider(const Setup *setup, const char *name);

typedef enum {
    OWNER_PROJECT,
    OWNER_STATE,         /* without an Account, these settings may choose a provider */
    OWNER_ADMINISTRATOR, /* likewise */
} Owner;

/* Has a file checked against @rules. The path @name is relative to the project, is relative to the
 * state directory, or is absolute. What they forbid is also left out of the user's settings for
 * that file. Returns the source's object, or NULL if there is no check. */
json_t *setup_check(const Setup *setup, Owner owner, const char *name, const GPtrArray *rules);

/* The user's own values for the file @name in the folder of the agent's settings, or NULL. */
json_t *setup_users(const Setup *setup, const char *name);

/* Takes out of those the values that @rules forbid, and notes each with the sentence @why. A rule
 * whose value is "{}" takes out a whole table. Returns whether it took any. */
bool setup_leave_out(const Setup *setup, const char *name, const char *const *rules,
                     const char *why);

/* The agent's names for the providers that the launch may use, borrowed. The caller owns the array.
 */
GPtrArray *setup_list_providers(const Setup *setup);

/* Takes the others out of the table @key in the user's file @name. */
void setup_keep_providers(const Setup *setup, const char *name, const char *key);

#define WHY_ACCOUNT "the launch's credential and provider outrank it"
#define WHY_UNUSED "the launch has no use for it" /* which only slop validate says */
#define WHY_SANDBOX                                                                                \
    "that sandbox cannot run in a Jail, unless you set \"nesting: true\" in your config.yaml"

/* What follows a setting's name and place in a refusal. The caller owns it. */
char *setup_verdict(const Setup *setup, Owner owner);

/* For the preflight's configuration. The caller owns them. */
json_t *setup_json_path(const char *path);
json_t *setup_json_list(const char *const *texts);

/* Has the JSON file @name in the state directory hold @values at each start. Takes @values. */
void setup_preset(const Setup *setup, const char *name, json_t *values);

/* Has the folders of this @name, with which it locks its MCP logins, count for all of the Account's
 * Jails; see jail/guard/locks.h. A change takes @milliseconds to reach those. */
void setup_share_mcp_locks(const Setup *setup, const char *name, unsigned milliseconds);

/* The text of the administrator's file @path; empty if there is none, NULL if it is unreadable. */
const char *setup_read_managed(const Setup *setup, const char *path, GError **error);

/* Refuses the launch because of that file, and returns false. */
bool setup_refuse_managed(const char *path, const char *why, GError **error);

typedef struct {
    GPtrArray *rules;
    const char *path;
    const char *text;
} DroppedFile;

/* A provider in the settings that an agent has without slop does not reach its Jail. With the
 * shared login, one that only they name refuses the launch, as an exported one does.
 *
 * Checks the file @name of the user's against @rules. A key passes if the file of that name in the
 * Jail's state has it too, and so does a variable that the launch is given. @find takes a
 * DroppedFile, and returns as rules_find does. It is NULL for JSON and .env. */
bool setup_check_dropped(const Setup *setup, const char *name, const GPtrArray *rules,
                         ConfinedWork *find, GError **error);
