/* One launch: a Request, a Session and a Policy, each made from those before it, and then a Jail.
 */
#pragma once

#include "jail/jail.h"
#include "launcher/policy/compose.h"
#include "launcher/run/continue/continuation.h"

typedef struct {
    const Request *request;
    Session *session;
    Policy *draft;        /* the Policy, until it is planned */
    const Policy *policy; /* from then on */
    Whitelist *hosts;     /* the Policy's and the persistent ones */
    GPtrArray *plan;

    PolicyInputs inputs;
    JailPrograms programs;
    char *pasta;
    int findings;               /* the secret scanner's report, or -1 */
    Frame *frame;               /* made ahead, until the Jail takes it; or NULL */
    Continuation *continuation; /* or NULL */
    bool is_trial;              /* the Jail only runs the preflight's checks */
    GPtrArray *variables;       /* as in JailStart, until the command has them; or NULL */
} Launch;

/* Completes @request, which must outlast the result, and gets its Session. */
Launch *launch_new(Request *request, bool is_dry, GError **error);

/* Saves a live login, if that is still to be done. */
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* Fills the draft for @command, its words up to a NULL. If @is_agent, the first word names the
 * agent. */
bool launch_compose(Launch *launch, char **command, bool is_agent, GError **error);

/* Freezes the Policy, and makes its mount plan. */
bool launch_plan(Launch *launch, GError **error);

/* See JailStart. It gets the Launch. */
typedef bool LaunchAnnounce(const Survey *survey, void *launch, GError **error);

/* Creates the launch's folders, runs what the configuration has run outside, and starts the Jail.
 * With --continue-from that is a trial, so that whatever refuses the launch does so before the
 * copy. */
Jail *launch_start(Launch *launch, LaunchAnnounce *announce, GError **error);

/* Once the trial has ended with 0: copies the conversation, and starts the agent's Jail. */
Jail *launch_continue(Launch *launch, LaunchAnnounce *announce, GError **error);
