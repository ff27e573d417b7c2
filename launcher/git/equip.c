#include "launcher/git/git.h"

#include "jail/fs/plan.h"
#include "jail/gate/post.h"
#include "launcher/toolchain.h"

#define IGNORE_PATH "/.slop/git-ignore"

/* A masked file looks empty. It stays in `git status`, but is not added, stashed or cleaned as
 * such. */
static const char wrapper[] =
    "#!/bin/sh\n"
    "export LD_PRELOAD=" PLAN_SHIM_PATH "${LD_PRELOAD:+:$LD_PRELOAD}\n"
    "[ -s " POST_INSIDE POST_IGNORE " ] && for word; do\n"
    "    case $word in add | stash | clean) set -- -c core.excludesFile=" POST_INSIDE POST_IGNORE
    " \"$@\"; break ;; esac\n"
    "done\n";

void
git_equip(Policy *policy, const GitSettings *settings, Exposure *exposure)
{
    g_autofree char *program = toolchain_find(exposure, "git", toolchain_search_path());
    if (program != NULL) {
        g_autofree char *quoted = g_shell_quote(program);
        g_autofree char *script = g_strdup_printf("%sexec %s \"$@\"\n", wrapper, quoted);
        link_list_add(policy->texts, POLICY_BIN_PATH "/git", script);
    }

    g_autofree char *config = g_strconcat(
        settings->config->str,
        settings->ignore != NULL ? "[core]\n\texcludesFile = " IGNORE_PATH "\n" : "", NULL);
    g_autofree char *path = g_build_filename(policy->home, ".gitconfig", NULL);
    if (*config != '\0')
        link_list_add(policy->texts, path, config);
    if (settings->ignore != NULL)
        link_list_add(policy->texts, IGNORE_PATH, settings->ignore);
    policy->guard.ignore = g_strdup(settings->ignore);
}
