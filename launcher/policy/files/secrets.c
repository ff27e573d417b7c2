#include "launcher/policy/files/files.h"

#include "jail/control.h"

/* What shells, editors, hook managers and agents act on when they are merely opened in a folder. */
static const char *const autorun[] = {
    CONFIG_PROJECT_FILE,
    ".envrc",
    ".mise.toml",
    "mise.toml",
    "mise.local.toml",
    ".gitmodules",
    ".lfsconfig",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".husky/",
    ".githooks/",
    "wt.toml",
    ".vscode/",
    ".idea/",
    ".zed/",
    ".devcontainer/",
    ".helix/",
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".lazy.lua",
    ".dir-locals.el",
    ".cursor/",
    ".gemini/",
};

void
secrets_compose(Policy *policy, const Request *request)
{
    policy->guard.project = g_strdup(request->project->root);
    policy->guard.accepts_aliases =
        SETTING(request->settings, filesystem.accept_aliased_names) == SWITCH_ON;
    policy->guard.records = g_strdup(request->places->masks);
    policy->guard.store = store_find(request->places->state, request->project->root);
    for (size_t i = 0; i < G_N_ELEMENTS(autorun); i++)
        g_ptr_array_add(policy->guard.autorun, g_strdup(autorun[i]));
    for (size_t i = 0; agents[i] != NULL; i++)
        for (const char *const *name = agents[i]->autorun; *name != NULL; name++)
            g_ptr_array_add(policy->guard.autorun, g_strdup(*name));
}

void
secrets_filter_etc(Policy *policy, const Request *request)
{
    policy->etc_store = g_build_filename(request->places->state, "etc", NULL);
    SETTING_EACH(request->settings, filesystem.name_rules, rule)
        g_ptr_array_add(policy->guard.name_rules, g_strdup(rule.value));
    SETTING_EACH(request->settings, filesystem.content_rules, rule)
        g_ptr_array_add(policy->guard.content_rules, g_strdup(rule.value));
}
