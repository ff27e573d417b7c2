#include "accounts/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "vault/error.h"
#include "vault/lock.h"

#define LOCK_SECONDS 5

char *
state_project_directory(const char *state_home, const char *agent, const char *project)
{
    return g_build_filename(state_home, agent, "projects", project, NULL);
}

char *
state_directory(const char *project_directory, const char *account)
{
    return g_build_filename(project_directory, account != NULL ? account : STATE_SHARED, NULL);
}

static bool
has_entry(const char *directory, const char *name)
{
    struct stat status;
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return lstat(path, &status) == 0;
}

/* An Exchange or a Scratch may hold anything, and is never taken for one. */
bool
state_is_one(const char *directory)
{
    return !g_str_has_suffix(directory, "/exchange") && !g_str_has_suffix(directory, "/tmp") &&
           (has_entry(directory, "exchange") || has_entry(directory, "tmp") ||
            has_entry(directory, ".claude.json"));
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
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return fail_with(error, "cannot create %s: %m", path);
    if (!S_ISDIR(status.st_mode))
        return fail_with(
            error, "%s should be a directory, and was replaced by a link or a file. Remove it.",
            path);
    return true;
}

/* Whether @project has @name, and not because an Account is called that. */
static bool
is_bare(const char *project, const char *name)
{
    g_autofree char *path = g_build_filename(project, name, NULL);
    return has_entry(project, name) && !(has_entry(path, "exchange") && has_entry(path, "tmp"));
}

/* The new directory gets its name last, so a move that is cut short goes on at the next launch. */
static bool
adopt_legacy(const char *project, const char *directory)
{
    g_autofree char *draft = g_strconcat(directory, ".new", NULL);
    g_autofd int lock = open(project, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    lock_within(lock, LOCK_EX, LOCK_SECONDS);
    if (has_entry(project, STATE_SHARED) ||
        !(has_entry(project, ".claude.json") || has_entry(project, "settings.json") ||
          has_entry(project, STATE_SHARED ".new") || is_bare(project, "exchange") ||
          is_bare(project, "tmp")))
        return true;

    g_autoptr(GDir) entries = g_dir_open(project, 0, NULL);
    if (entries == NULL || !create_inner(draft, NULL))
        return false;
    for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *from = g_build_filename(project, name, NULL);
        g_autofree char *to = g_build_filename(draft, name, NULL);
        if (name[0] != '@' && !state_is_one(from) && g_rename(from, to) < 0)
            return false;
    }
    return g_rename(draft, directory) == 0;
}

bool
state_create(const State *state, GError **error)
{
    g_autofree char *project = g_path_get_dirname(state->directory);
    bool is_new_and_shared =
        g_str_has_suffix(state->directory, "/" STATE_SHARED) && !has_entry(project, STATE_SHARED);
    if (g_mkdir_with_parents(project, 0700) < 0 ||
        (is_new_and_shared && !adopt_legacy(project, state->directory)))
        return fail_with(error, "cannot create %s: %m", state->directory);
    return create_inner(state->directory, error) && create_inner(state->scratch, error) &&
           create_inner(state->exchange, error) && create_inner(state->cache, error);
}

char *
state_shared_login(const char *state_home, const char *agent)
{
    return g_build_filename(state_home, agent, "shared", NULL);
}
