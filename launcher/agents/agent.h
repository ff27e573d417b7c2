/* Agents. Each built-in one has a file in this folder with all that slop knows of it, and its name
 * in the table below. Nothing here knows of the configuration or the broker: an agent is given the
 * facts of a launch as a Setup. */
#pragma once

#include "accounts/account.h"
#include "accounts/provider.h"
#include "launcher/host/exposure.h"
#include "launcher/host/places.h"
#include "localai/endpoint.h"

/* The table of built-in agents. Each is the NAME_agent of NAME.c, and the first is the default. */
#define AGENTS(X) X(claude) X(codex) X(gemini) X(opencode) X(pi)

/* Their names as one string constant, each with a comma after it. */
#define AGENT_NAMES AGENTS(AGENT_NAME)
#define AGENT_NAME(name) #name ", "

/* What stands for the agent, in state directories, when a launch has none. */
#define AGENT_NONE "slop-shell"

/* The credential_file of an agent whose own name for it slop does not know. */
#define AGENT_PLAIN_CREDENTIAL "credential"

#define PROVIDER_KEYS "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"

/* How an agent works with one built-in provider. All lists here end with NULL. All but the first
 * member are optional. {region} and {project} are as in provider.h. */
typedef struct {
    const char *provider;
    const char *key_variable; /* if it is not the provider's own */
    const char *const *login; /* the agent's arguments for logging in; NULL if it cannot */
    const char *callback;     /* where the login ends, if the agent asks for no browser */

    const char *name;             /* what the agent calls the provider, if that is another */
    const char *const *variables; /* NAME=VALUE, which choose the provider */
    const char *host;             /* in place of that of the provider's API */
    const char *const *hosts;     /* beyond the provider's */
    const char *token_variable;   /* for a subscription's long-lived token */
    const char *gateway_variable; /* for a gateway's key, which then goes in Authorization */
} Support;

/* What an agent needs in order to use an Account: where its key goes, and which hosts it reaches.
 * An Account of the type none has neither a key nor a login. */
typedef struct {
    const char *key_variable; /* NULL unless it is an API key */
    const Provider *provider; /* likewise */
    bool is_token;            /* that key is a subscription's long-lived token */
    const Support *login;     /* NULL unless it has a login */

    /* Of the Account's provider, or of the built-in one that a gateway stands in for; or NULL. */
    const Support *support;
    const char *region; /* or NULL */

    GPtrArray *hosts;       /* borrowed strings, and then NULL */
    GPtrArray *login_pages; /* likewise */
    GPtrArray *providers;   /* likewise: the built-in ones that it is for */
    GPtrArray *variables;   /* likewise: NAME=VALUE, which no setting may change */

    /* What the above point into. */
    Provider placed;
    GPtrArray *routes;
    GStringChunk *texts;
} Identity;

typedef enum {
    PART_FILES,        /* a file or a folder, with what its texts name in the agent's own */
    PART_INSTALLED,    /* one that the agent has filled, and whose texts need no search */
    PART_INSTRUCTIONS, /* one that comes with what it imports */
    PART_CONTEXT,      /* likewise; the first that is there goes before slop's own text */
    PART_SETTINGS,     /* JSON or TOML */
    PART_RULES,        /* files of restrictions, in one folder */
} PartKind;

/* A part of the set-up that a user has without slop. Patterns of keys are as in format_pick. All
 * but the first two members are optional. */
typedef struct {
    const char *name; /* in the folder of its settings, or after "~/"; may be a pattern for glob */
    PartKind kind;
    const char *inside; /* its name in the Jail's such folder, if that is another; "" for none */

    const char *keys; /* the only ones that come */
    const char
        *restrictions;     /* those that always come, and stay; with any, or "", it must be read */
    const char *frozen;    /* those with which a change inside could lift one */
    const char *paths;     /* those that name a file or a folder of the set-up */
    const char *reference; /* how a variable's or a header's value takes the variable NAME */
    bool refers_anywhere;  /* any other value can too */
    void (*finish)(json_t *values); /* once the references are in */
    bool is_beside;                 /* it lies in the home, unless a variable names the folder */
    bool is_copied;                 /* the agent passes over a file there that is a link */
    const char
        *pointer; /* it comes with its folder, and is read for its paths if it has this key */
} Part;

typedef struct Agent Agent;

/* The facts of a launch, for its agent's set_up. All are borrowed. */
typedef struct {
    const Agent *agent;
    const Account *account;   /* or NULL */
    const Identity *identity; /* NULL if it is offline or lightweight */
    bool is_sealed;
    const char *login; /* inside, the directory of the credential file; or NULL */

    /* The rules of setup.h need only the above. */
    Policy *policy;    /* to add to */
    json_t *preflight; /* likewise: the configuration of preflight/config.h */
    const Places *places;
    Exposure *exposure;
    const char *root;           /* the project */
    const char *state;          /* the state directory */
    const GPtrArray *endpoints; /* each has a model; or NULL */
    const GPtrArray *managed;   /* Links: the administrator's files, with their text or NULL */
    json_t *users;              /* the user's settings, to take out of; see setup_users. Or NULL. */
    GPtrArray *lacks;           /* Links: what was taken out, and why */
    bool is_agent;              /* the command is the agent */
    bool is_bare;               /* the project is an empty folder of slop's */
    bool has_features;          /* subscriptionFeatures is on, and the launch has a login */
    const char *mcp;            /* inside, the directory of the Account's MCP logins; or NULL */
    bool is_trusted;            /* the project is; known only if the agent asks_for_trust */
} Setup;

struct Agent {
    const char *name; /* its verb, its program and its state directory */
    const char *install_command;

    const char *exchange_variable;
    const char *const *variables; /* NAME=VALUE, where {state} is the state directory */
    const char *const *hosts;     /* beyond its provider's; or NULL */
    const char *idle_host;        /* one that it tries at every start, and does without; or NULL */

    const Support *providers; /* up to an empty one; if it logs in to any, then to the first */

    /* Patterns of the variables that would override an Account's credential, and of those that
     * would choose another provider, beyond its providers' own. The second may be NULL. */
    const char *const *identity_variables;
    const char *const *route_variables;

    /* The credential file is shared by a variable that names its directory, or else by a link. */
    const char *credential_file;
    const char *credential_variable;
    const char *credential_path;    /* where the agent looks by itself, in the state directory */
    const char *lock_file;          /* a lock there that must be shared as well; or NULL */
    const char *racy_host;          /* where it refreshes without holding any lock; or NULL */
    const char *const *token_names; /* the keys of the tokens in that file; NULL if not known */
    const char *owner_file; /* in the state directory, if only that has the owner's address */

    /* Its MCP logins; see session/mcp.c. All NULL if slop knows of none. */
    struct {
        const char *file;
        const char
            *path; /* where it looks, in the state directory; NULL if its set_up sees to it */
        const char *locks; /* a folder there that must be shared as well; or NULL */
        /* If it refuses a link, the file is mounted. A mount cannot be removed, as it would do with
         * a file that has no login left, so this member of the JSON object stands for one. */
        const char *filler;
    } mcp;

    /* Where it keeps its login without slop: $variable/file, else ~/directory/file. No Jail gets
     * that file, if it is known, or the @secret_files. */
    struct {
        const char *variable;
        const char *directory;
        const char *file;
    } own;
    const char *const *secret_files; /* more with credentials, there or in the home; or NULL */

    /* Likewise the folder of its settings, if that is another: $variable/name, else
     * ~/global_context. */
    const char *settings_variable;

    /* Where it reads instructions and skills: in the state directory, and without slop, in the
     * home. */
    const char *context_path;
    const char *skills_path;
    const char *global_context;

    const Part *parts; /* up to an empty one; NULL for a defined one */

    /* The files, and folders of them, that it reads above a checkout, or NULL; and whether those
     * can import. */
    const char *const *instructions_above;
    bool imports_above;

    /* Where editors announce themselves, in the home, and the variable that names one's port.
     * Optional. */
    struct {
        const char *folder;
        const char *variable;
    } editor;

    /* Where it finds the administrator's policy, and a pattern of the variables that name another
     * place. Optional. */
    const char *policy_folder;
    const char *policy_variable;

    /* The files and folders of a project from which it runs programs, for slop to ask about; NULL
     * if that is left to the agent. JSON settings with only @inert_keys run nothing. */
    const char *const *project_files;
    const char *const *inert_keys;
    bool asks_for_trust; /* it would ask again, unless its set_up passes the answer on */

    /* The names in a project, with a "/" for a folder, whose changes are reported after any launch.
     */
    const char *const *autorun;

    /* Patterns of a project's files that may restrict it, the strongest first; NULL for a defined
     * one. It looks for them in the working directory and above. */
    const char *const *project_settings;

    bool (*set_up)(const Setup *setup, GError **error); /* see setup.h; NULL for a defined one */

    /* If it unpacks libraries: the variable that says where, and an argument with which it does so
     * and exits. */
    const char *unpack_variable;
    const char *unpack_argument;

    /* If it can use Endpoints: its verb for using nothing else. */
    const char *offline_verb;
    bool is_offline; /* it was found by that verb, and has no identity and no hosts */
    /* It has one provider at a time, and so gets Endpoints only by that verb, or under an Account
     * that has none. Such verbs came after 0.1.0, and yield to an entry. */
    bool has_one_provider;
    bool has_local_state;   /* by that verb, since the shared login's state may hold a key */
    unsigned least_context; /* in tokens, if it needs more than CONTEXT_TOKENS_LEAST */

    bool is_defined; /* by the configuration; it has only a name, providers and a credential_file */
    bool takes_any_key; /* its own settings can name a variable for any provider */

    /* It was built in after 0.1.0, so an entry of its name under "agents" is a user's own agent. */
    bool yields_to_entry;
};

/* The built-in ones, and then NULL. */
extern const Agent *const agents[];

/* As for is_among. pi takes them only as its first word. */
extern const char pi_subcommands[];

/* The built-in agent called @name, or NULL. */
const Agent *agent_find(const char *name);

/* One that the configuration defines, and says the rest about. It lasts as long as the process. */
const Agent *agent_define(const char *name);

/* Refuses one that is offline, or cannot log in. @agent may be NULL, and is returned otherwise. */
const Agent *agent_require_logins(const Agent *agent, GError **error);

/* The names that may have a folder in XDG_STATE_HOME: AGENT_NONE, the built-in agents, and each
 * defined one that was ever launched, which has a file agents/NAME in slop's @state directory. The
 * caller owns them. */
GStrv agent_list_stateful(const char *state);
bool agent_is_recorded(const char *name, const char *state);
bool agent_record(const Agent *agent, const char *state, GError **error);

/* What a Jail could have written, with the state of all those. */
Exposure *agent_exposure_new(const Places *places, const Project *project);

/* What the user calls it. */
const char *agent_verb(const Agent *agent);

/* What its state directory is called in a launch without an Account. @agent may be NULL. */
const char *agent_state_name(const Agent *agent);

/* The folder that agent->own describes. The caller owns it. */
char *agent_own_folder(const Agent *agent, const char *home);

/* The variable that moves the folder of its settings. */
const char *agent_settings_variable(const Agent *agent);

/* Where it reads its settings without slop, and with this @state directory. The caller owns them.
 */
char *agent_settings_folder(const Agent *agent, const char *home);
char *agent_settings_inside(const Agent *agent, const char *state);
