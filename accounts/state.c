#include "accounts/state.h"

#include <errno.h>
#include <sys/stat.h>

#include "accounts/account.h"

/* No Account can have this name. */
#define NO_ACCOUNT "@shared"

char *
state_directory(const char *state_home, const char *agent, const char *project, const char *account)
{
    return g_build_filename(state_home, agent, "projects", project,
                            account != NULL ? account : NO_ACCOUNT, NULL);
}

State *
state_new(const char *directory)
{
    State *state = g_new(State, 1);
    state->directory = g_strdup(directory);
    state->scratch = g_build_filename(state->directory, "tmp", NULL);
    state->exchange = g_build_filename(state->directory, "exchange", NULL);
    state->cache = g_build_filename(state->directory, ".cache", NULL);
    return state;
}

void
state_free(State *state)
{
    g_free(state->directory);
    g_free(state->scratch);
    g_free(state->exchange);
    g_free(state->cache);
    g_free(state);
}

/* Only the last name in @path is in a Jail's hands, and neither call follows a link there. */
static bool
create_inner(const char *path, GError **error)
{
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0) {
        g_set_error(error, ACCOUNTS_ERROR, 0, "cannot create %s: %m", path);
        return false;
    }
    if (!S_ISDIR(status.st_mode)) {
        g_set_error(error, ACCOUNTS_ERROR, 0,
                    "%s should be a directory, and was replaced by a link or a file. Remove it.",
                    path);
        return false;
    }
    return true;
}

bool
state_create(const State *state, GError **error)
{
    if (g_mkdir_with_parents(state->directory, 0700) < 0) {
        g_set_error(error, ACCOUNTS_ERROR, 0, "cannot create %s: %m", state->directory);
        return false;
    }
    return create_inner(state->scratch, error) && create_inner(state->exchange, error) &&
           create_inner(state->cache, error);
}

char *
state_shared_login(const char *state_home, const char *agent)
{
    return g_build_filename(state_home, agent, "shared", NULL);
}
