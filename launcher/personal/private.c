#include "launcher/personal/private.h"

#include <string.h>

#include "launcher/config/stores.h"
#include "launcher/personal/values.h"

/* In an agent's folder, these hold what happened in any project. */
#define HISTORIES                                                                                  \
    "projects* *sessions* session-* history* *-history todos tasks teams jobs plans memories "     \
    "agent-memory shell?snapshots debug backups *cache tmp log logs ide *.sqlite* *.db"

static GPtrArray *closed;  /* real paths that nothing may lead into */
static GPtrArray *folders; /* every agent's own, which nothing may lead around */

static void
add_real(GPtrArray *paths, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_ptr_array_add(paths, path_real(path));
}

static void
list_private(const Places *places)
{
    closed = g_ptr_array_new();
    folders = g_ptr_array_new();
    g_autofree char *vault = g_path_get_dirname(places->vault_key);
    g_auto(GStrv) stores = stores_list(places, NULL);
    for (char **store = stores; *store != NULL; store++)
        g_ptr_array_add(closed, g_strdup(*store));
    add_real(closed, places->state_home, NULL);
    add_real(closed, vault, NULL);
    add_real(closed, "/proc", NULL);
    for (const Agent *const *agent = agents; *agent != NULL; agent++) {
        g_autofree char *settings = agent_settings_folder(*agent, places->real_home);
        g_autofree char *own = agent_own_folder(*agent, places->real_home);
        add_real(folders, settings, NULL);
        if ((*agent)->settings_variable != NULL) /* it has another for its data */
            add_real(closed, own, (*agent)->name);
    }
}

bool
private_holds(const Places *places, const char *real)
{
    if (folders == NULL)
        list_private(places);
    for (unsigned i = 0; i < folders->len; i++) {
        const char *folder = folders->pdata[i];
        if (path_is_within(folder, real))
            return true;
        const char *below = path_is_within(real, folder) ? real + strlen(folder) + 1 : "";
        g_autofree char *top = g_strndup(below, strcspn(below, "/"));
        if (*top != '\0' && is_among(top, HISTORIES) && !is_among(top, "*.md " VALUE_SCRIPTS))
            return true;
    }
    return path_is_within(places->real_home, real) || paths_cover(closed, real) ||
           strstr(real, "/.git/") != NULL;
}
