#include "launcher/policy/files/files.h"

#include "jail/guard/store.h"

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
    ".claude/",
    ".mcp.json",
    ".codex/",
    ".cursor/",
    ".gemini/",
    ".pi/",
    ".opencode/",
    "opencode.json",
    "opencode.jsonc",
};

static void
add_copies(GPtrArray *to, const GPtrArray *from)
{
    for (unsigned i = 0; i < from->len; i++)
        g_ptr_array_add(to, g_strdup(from->pdata[i]));
}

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
}

void
secrets_filter_etc(Policy *policy, const Request *request)
{
    policy->etc_store = g_build_filename(request->places->state, "etc", NULL);
    for (const Config *const *layer = request->settings->layers; *layer != NULL; layer++) {
        add_copies(policy->guard.name_rules, (*layer)->filesystem.name_rules);
        add_copies(policy->guard.content_rules, (*layer)->filesystem.content_rules);
    }
}
