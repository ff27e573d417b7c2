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

/* An agent may leave a credential anywhere in its state. So a launch that is to have none has a
 * directory that no other gets: an offline one has the first in place of an Account's name, and an
 * Account of the type none has the second after its name. No Account's name has an "@". */
#define STATE_OFFLINE "@local"
#define STATE_NONE "@none"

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
