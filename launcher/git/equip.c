#include "launcher/git/equip.h"

#include "jail/gate/post.h"
#include "launcher/toolchain.h"
#include "launcher/tools/tools.h"

#define IGNORE_PATH "/.slop/git-ignore"

/* A masked file stays in `git status`, but is not added, stashed or cleaned.
 * The guard keeps it out of the index for any other git. */
// clang-format off
static const char wrapper[] =
    "masked=" POST_INSIDE POST_IGNORE " both=/run/slop/git-ignore.$$\n"
    "[ -s $masked ] && for word; do\n"
    "    case $word in add | stage | stash | clean)\n"
    "        for list in \"$(\"$git\" config --path core.excludesFile)\" $masked; do\n"
    "            [ -f \"$list\" ] && while IFS= read -r line || [ \"$line\" ]; do\n"
    "                printf '%s\\n' \"$line\"\n"
    "            done <\"$list\"\n"
    "        done >$both\n"
    "        exec \"$git\" -c core.excludesFile=$both \"$@\"\n"
    "    esac\n"
    "done\n"
    "exec \"$git\" \"$@\"\n";
// clang-format on

static void *
copy(const void *text, void *unused)
{
    return g_strdup(text);
}

bool
git_equip(Policy *policy, const Launch *launch, GError **error)
{
    const GitSettings *settings = launch->git;
    g_autofree char *program =
        tools_permit(launch->settings, "git")
            ? toolchain_find(launch->exposure, "git", toolchain_search_path())
            : NULL;
    g_ptr_array_extend(policy->guard.git_configs, settings->files, copy, NULL);
    g_ptr_array_extend(policy->guard.git_scripts, settings->scripts, copy, NULL);
    if (program != NULL) {
        g_autofree char *quoted = g_shell_quote(program);
        g_autofree char *script = g_strconcat("#!/bin/sh\ngit=", quoted, "\n", wrapper, NULL);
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
    return true;
}
