/* slop trust. */
#include "launcher/cli/verbs.h"

#include "accounts/project.h"
#include "launcher/config/config.h"
#include "launcher/config/review.h"
#include "launcher/config/trust.h"
#include "launcher/host/error.h"
#include "launcher/host/say.h"

static bool
review_and_trust(const Places *places, const Project *project, const char *path, GError **error)
{
    g_autoptr(GBytes) text = NULL;
    if (!config_read(path, CONFIG_OF_PROJECT, &text, error))
        return false;
    g_autofree char *in_force = text == NULL ? trust_find_in_force(places, project) : NULL;
    if (text == NULL && in_force == NULL) {
        say("There is no %s, and a project needs none.", path);
        return true;
    }

    if (!review_show(places, project, text, error) || !trust_give(places, project, text, error))
        return false;
    say("Trusted, until it changes. To take that back: slop trust --revoke");
    return true;
}

int
verb_trust(const Call *call, GError **error)
{
    g_autofree char *spelled = g_get_current_dir();
    g_autofree char *cwd = path_real(spelled);
    g_autoptr(Project) project = project_find(cwd, call->places->real_home, error);
    if (project == NULL)
        return -1;

    g_autofree char *path = g_build_filename(project->root, CONFIG_PROJECT_FILE, NULL);
    if (!options_has(call->options, OPTION_REVOKE))
        return review_and_trust(call->places, project, path, error) ? 0 : -1;
    if (!trust_revoke(call->places, path, error))
        return -1;
    say("%s is not trusted any more.", path);
    return 0;
}
