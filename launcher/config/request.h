/* One launch, as far as it is decided before any Policy exists: the project, the configuration,
 * the Account and its Lease, and the state directory. */
#pragma once

#include "accounts/state.h"
#include "jail/start/frame.h"
#include "launcher/config/settings.h"
#include "launcher/host/exposure.h"
#include "launcher/host/template.h"
#include "launcher/policy/git/git.h"
#include "launcher/session/endpoints.h"
#include "launcher/session/identity.h"
#include "launcher/session/unlock.h"

typedef struct {
    char *spelled;
    char *source; /* real */
    char *target; /* or NULL */
    bool is_writable;
    bool masks;
    bool is_agents; /* its entry under "agents" asks for it */
} Mount;

typedef struct {
    const Places *places;
    const Options *options;
    bool is_login;
    bool is_lightweight; /* see lightweightArgs */
    char *cwd;
    Project *project;
    Settings *settings;
    Exposure *exposure;
    GArray *mounts;

    /* Set by launch_select. */
    struct Mirrors *mirrors;
    GitSettings *git;   /* NULL if it is bare */
    const Agent *agent; /* whose Slop Env this is, or NULL */
    Account *account;   /* NULL without an agent, and for the shared login */
    Identity *identity; /* NULL without an agent, offline, and if it is lightweight */
    char *project_name; /* as the registry gave it */
    State *state;
    char *launch_dir;      /* see jail/policy/launch-dir.h */
    GPtrArray *key_files;  /* of every Account */
    char *login_directory; /* real; holds the credential file. NULL for an API key. */

    Endpoints *endpoints; /* set by launch_find_endpoints; NULL if it has none */

    char *bubblewrap; /* set by launch_find_bubblewrap */

    /* Not in a dry run. */
    Frame *frame; /* made ahead, until the Jail takes it; or NULL */
    char *lease;
    int lease_fd; /* or -1 */
    int login_fd; /* the live login's directory, as the Jail has it; or -1 */
    Secret *key;  /* an API key from the vault, or NULL */
} Launch;

/* Finds the project and reads the configuration. See settings_load for @may_ask. */
Launch *launch_new(const Places *places, const Options *options, bool may_ask, GError **error);

/* The same for the agent @name, or the configured one if that is NULL, with its arguments @words.
 * Sets @agent. */
Launch *launch_new_for_agent(const Places *places, const Options *options, const char *name,
                             char **words, const Agent **agent, GError **error);

/* A launch for logging @account in, whose project is an empty folder of slop's. */
Launch *launch_new_for_login(const Places *places, const Options *options, const char *account,
                             GError **error);

/* Ends the Lease, if a Jail does not hold it still. */
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* The one round trip to the broker: names the project and, for an @agent, selects the Account and
 * takes a Lease. A @dry one takes none, and leaves the registry as it was. */
bool launch_select(Launch *launch, const Agent *agent, bool dry, GError **error);

/* The bubblewrap to run, which no Jail can have chosen. Only a dry launch has yet to find it. */
bool launch_find_bubblewrap(Launch *launch, GError **error);

/* Chooses the Endpoints, and has them probed meanwhile. */
bool launch_find_endpoints(Launch *launch, GError **error);

Template launch_template(const Launch *launch);
/* Whether its project is an empty folder of slop's. */
bool launch_is_bare(const Launch *launch);

bool launch_may_nest(const Launch *launch);
/* Whether it is to have a credential. */
bool launch_has_identity(const Launch *launch);
bool launch_is_offline(const Launch *launch);

/* Whether it holds the Lease of an OAuth Account, whose changes the broker must seal; see
 * run/live-login.h. */
bool launch_has_live_login(const Launch *launch);
