/* Agent Profiles: what each agent needs. Adding an agent is adding a row in agent.c. */
#pragma once

#include "accounts/account.h"
#include "accounts/provider.h"
#include "jail/policy.h"
#include "launcher/host/exposure.h"
#include "localai/offer.h"

/* What stands for the agent, in state directories, when a launch has none. */
#define AGENT_NONE "slop-shell"

/* How an agent works with one built-in provider. All lists here end with NULL. */
typedef struct {
    const char *provider;
    const char *key_variable; /* if it is not the provider's own */
    const char *const *login; /* the agent's arguments for logging in; NULL if it cannot */
    const char *callback;     /* where the login ends, if the agent asks for no browser */
} Support;

/* See policy/agent-setup.h. */
struct Setup;
typedef bool AgentSetUp(const struct Setup *setup, GError **error);

typedef struct {
    const char *name; /* its verb, its program and its state directory */
    const char *install_command;

    const char *exchange_variable;
    const char *const *variables; /* NAME=VALUE, where {state} is the state directory */
    const char *const *hosts;     /* beyond its provider's; or NULL */
    const char *idle_host;        /* one that it tries at every start, and does without; or NULL */

    const Support *providers; /* up to an empty one; the first is one that it can log in to */

    /* Patterns of the variables that would override an Account's credential, and of those that
     * would choose another provider, beyond its providers' own. The second may be NULL. */
    const char *const *identity_variables;
    const char *const *route_variables;

    /* The credential file is shared by a variable that names its directory, or else by a link. */
    const char *credential_file;
    const char *credential_variable;
    const char *credential_path; /* where the agent looks by itself, in the state directory */
    const char *lock_file;       /* a lock there that must be shared as well; or NULL */
    const char *racy_host;       /* where it refreshes without holding any lock; or NULL */

    /* Where it keeps its login without slop: $variable/file, else ~/directory/file. */
    struct {
        const char *variable;
        const char *directory;
        const char *file;
    } own;

    /* Likewise the folder of its settings, if that is another: $variable/name, else
     * ~/global_context. */
    const char *settings_variable;

    /* Where it reads instructions and skills: in the state directory, and without slop, in the
     * home. */
    const char *context_path;
    const char *skills_path;
    const char *global_context;

    /* Where it finds the administrator's policy, and a pattern of the variables that name another
     * place. Optional. */
    const char *policy_folder;
    const char *policy_variable;

    /* The files and folders of a project from which it runs programs; NULL if it asks for itself.
     */
    const char *const *project_files;

    /* Patterns of a project's files that may restrict it, the strongest first; NULL for a defined
     * one. It looks for them in the working directory and above. */
    const char *const *project_settings;

    AgentSetUp *set_up; /* NULL for a defined one */

    /* If it unpacks libraries: the variable that says where, and an argument with which it does so
     * and exits. */
    const char *unpack_variable;
    const char *unpack_argument;

    /* If it can use Endpoints: how, and its verb for using nothing else. */
    OfferMaker *offer_endpoints;
    const char *offline_verb;
    bool is_offline; /* it was found by that verb, and has no identity and no hosts */

    bool is_defined; /* by the configuration; it has only a name, providers and a credential_file */
    bool takes_any_key; /* its own settings can name a variable for any provider */
} Agent;

/* All of them, up to one with no name. */
extern const Agent agents[];

/* The built-in agent called @name, or NULL. */
const Agent *agent_find(const char *name);

/* One that the configuration defines, and says the rest about. It lasts as long as the process. */
const Agent *agent_define(const char *name);

/* Refuses one that is offline. @agent may be NULL, and is returned otherwise. */
const Agent *agent_require_logins(const Agent *agent, GError **error);

/* The names that may have a folder in XDG_STATE_HOME: AGENT_NONE, the built-in agents, and each
 * defined one that was ever launched, which has a file agents/NAME in slop's @state directory. The
 * caller owns them. */
GStrv agent_list_stateful(const char *state);
bool agent_record(const Agent *agent, const char *state, GError **error);

/* What a Jail could have written, with the state of all those. */
Exposure *agent_exposure_new(const Places *places, const Project *project);

/* What the user calls it. */
const char *agent_verb(const Agent *agent);

/* The folder that agent->own describes. The caller owns it. */
char *agent_own_folder(const Agent *agent, const char *home);

/* Where it reads its settings without slop. The caller owns it. */
char *agent_settings_folder(const Agent *agent, const char *home);
