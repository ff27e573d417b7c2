#include "launcher/session/inner.h"

#include "broker/wire.h"

#define STATE_FOLDER "nested" /* the inner launches' XDG_STATE_HOME, in the outer one's state */

static void
replace(char **place, char *path)
{
    g_free(*place);
    *place = path;
}

bool
inner_enter(Places *places, GError **error)
{
    places->outer = json_load_file(INHERITED_LAUNCH_PATH, 0, NULL);
    g_autofree char *state = wire_path_get(json_object_get(places->outer, "state"));
    if (state == NULL)
        return fail_with(
            error,
            "this is already confined in a Jail; see: slop status. To allow a narrower one in it, the user must set \"nesting: true\" and launch again.");

    replace(&places->config_file, g_strdup(INHERITED_CONFIG_PATH));
    replace(&places->state_home, g_build_filename(state, STATE_FOLDER, NULL));
    replace(&places->state, g_build_filename(places->state_home, "slop", NULL));
    places->policy_root = PLACES_POLICY_ORIGINALS;
    places->outer_root = wire_path_get(json_object_get(places->outer, "root"));

    /* Both are the outer Jail's own, and no longer the user's. */
    g_autoptr(GString) path = g_string_new(g_getenv("PATH"));
    if (g_string_replace(path, POLICY_BIN_PATH ":", "", 0) > 0)
        g_setenv("PATH", path->str, TRUE);
    g_unsetenv("SSH_AUTH_SOCK");
    return true;
}
