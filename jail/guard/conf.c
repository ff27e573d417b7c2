#include "jail/guard/conf.h"

#include "jail/sys/conf.h"
#include "jail/sys/path.h"

GuardConf guard_conf;

static const char **
list(const GString *text, const char *key)
{
    GPtrArray *values = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const char *value = NULL; (value = conf_next(text, key, value)) != NULL;)
        g_ptr_array_add(values, (char *)value);
    return (const char **)g_ptr_array_free(values, FALSE);
}

void
guard_conf_init(const GString *text)
{
    bool has_jail = conf_get(text, CONF_LAUNCH_DIR) != NULL;
    guard_conf = (GuardConf){
        .text = text,
        .home = conf_get(text, GUARD_CONF_HOME),
        .project = conf_get(text, GUARD_CONF_PROJECT),
        .exchange = conf_get(text, GUARD_CONF_EXCHANGE),
        .git_directory = conf_get(text, GUARD_CONF_GIT_DIRECTORY),
        .git_layer = has_jail ? conf_get(text, GUARD_CONF_GIT_LAYER) : NULL,
        .store = conf_get(text, GUARD_CONF_STORE),
        .launch_dir = conf_get(text, CONF_LAUNCH_DIR),
        .writable = list(text, GUARD_CONF_WRITABLE),
        .pinned = list(text, GUARD_CONF_PINNED),
        .locked = list(text, GUARD_CONF_LOCKED),
        .covered = list(text, GUARD_CONF_COVERED),
        .autorun = list(text, GUARD_CONF_AUTORUN),
        .git_configs = list(text, GUARD_CONF_GIT_CONFIG),
        .git_scripts = list(text, GUARD_CONF_GIT_SCRIPT),
        .may_nest = conf_get(text, GUARD_CONF_NESTING) != NULL,
    };
}

/* The old list is left to its readers. */
void
guard_conf_extend(const char ***lists, const GString *text, const char *key)
{
    GPtrArray *values = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const char **old = *lists; *old != NULL; old++)
        g_ptr_array_add(values, (char *)*old);
    for (const char *value = NULL; (value = conf_next(text, key, value)) != NULL;)
        if (!g_strv_contains(*lists, value))
            g_ptr_array_add(values, (char *)value);
    g_atomic_pointer_set(lists, (const char **)g_ptr_array_free(values, FALSE));
}

bool
trees_hold(const char *const *trees, const char *path)
{
    for (; *trees != NULL; trees++)
        if (path_is_within(path, *trees))
            return true;
    return false;
}
