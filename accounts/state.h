/* Where an agent keeps its state for one project and Account. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *directory; /* a Jail writes all below it */
    char *scratch;
    char *exchange;
    char *cache;
} State;

/* These stand for an Account's name where a launch has none. No Account can have them. */
#define STATE_SHARED "@shared"
#define STATE_LOCAL "@local"

/* STATE_HOME/AGENT/projects/PROJECT, and the Account's directory in that. A NULL @account is a
 * launch without one. The caller owns the results. */
char *state_project_directory(const char *state_home, const char *agent, const char *project);
char *state_directory(const char *project_directory, const char *account);

/* Whether @directory, in a project's, is an Account's state and not a part of an agent's. */
bool state_is_one(const char *directory);

/* Touches nothing. The caller owns the result. */
State *state_new(const char *directory);
void state_free(State *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_free)

/* Creates what is missing, for the user alone. Refuses what a Jail has made into a link. Without an
 * Account, nix-slop-dev kept state directly in the project's directory; that is moved in. */
bool state_create(const State *state, GError **error);

/* The directory of the login that is used while no Account exists. The caller owns it. */
char *state_shared_login(const char *state_home, const char *agent);
