/* A Request: what the user asks of one launch. That is the project, the options, the settings and
 * the agent. It is the first of a launch's three values, and is read-only once it is complete. */
#pragma once

#include "launcher/config/client.h"
#include "launcher/host/exposure.h"
#include "launcher/host/template.h"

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
    const char *login_provider; /* that its arguments name, or NULL */
    bool is_lightweight;        /* see lightweightArgs */
    char *cwd;
    Project *project;
    Settings *settings;
    const Agent *agent; /* whose Slop Env this is, or NULL */

    /* Set by request_complete. */
    bool is_dry; /* it takes no Lease, and changes nothing */
    Exposure *exposure;
    GArray *mounts;
    Client *client;
} Request;

/* Finds the project, reads the configuration, and looks up the agent that @as names, unless that is
 * NULL. See settings_load for @prompt. */
Request *request_new(const Places *places, const Options *options, const char *as,
                     const TrustPrompt *prompt, GError **error);

/* The same for the agent @name, or the configured one if that is NULL, with its arguments @words.
 */
Request *request_new_for_agent(const Places *places, const Options *options, const char *name,
                               char **words, const TrustPrompt *prompt, GError **error);

/* For logging @account in. Its project is an empty folder of slop's. */
Request *request_new_for_login(const Places *places, const Options *options, const char *account,
                               GError **error);

/* Adds what depends on the agent: its settings, the client with its own, and the mounts. */
bool request_complete(Request *request, bool is_dry, GError **error);

void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* For a grant to the running launch of @request: the same Request with no mount, and with the
 * Exposure as it is now. It borrows the rest. */
typedef Request GrantRequest;
GrantRequest *request_new_for_grant(const Request *request);
void grant_request_free(GrantRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GrantRequest, grant_request_free)

/* Adds what --ro or --rw would. */
bool request_add_mount(Request *request, const char *path, bool is_writable, GError **error);

/* As client_list_closed and client_list_own, by the user's file as that is now. Refuses a mount of
 * a closed folder.
 * @account is the Session's, or NULL. */
bool request_list_bound(const GrantRequest *request, const char *account, PathSet *closed,
                        GPtrArray *own, GError **error);

/* Whether the Account @name may be used in the project of the complete @request. */
bool request_allows_account(const Request *request, const char *name, GError **error);

/* Whether its project is an empty folder of slop's. */
bool request_is_bare(const Request *request);
bool request_may_nest(const Request *request);
bool request_is_offline(const Request *request);
/* Whether it is to have a credential. */
static inline bool
request_has_identity(const Request *request)
{
    return request->agent != NULL && !request->agent->is_offline && !request->is_lightweight;
}
