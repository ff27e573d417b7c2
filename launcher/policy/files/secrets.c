#include "launcher/policy/files/files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "jail/guard/store.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/run/side-jail.h"

#define SCANNER_SECONDS 300
#define SCANNER_FOUND_SOME 1 /* gitleaks's status */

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
secrets_compose(Policy *policy, const Launch *launch)
{
    policy->guard.project = g_strdup(launch->project->root);
    policy->guard.accepts_aliases =
        SETTING(launch->settings, filesystem.accept_aliased_names) == SWITCH_ON;
    policy->guard.records = g_strdup(launch->places->masks);
    policy->guard.store = store_find(launch->places->state, launch->project->root);
    for (size_t i = 0; i < G_N_ELEMENTS(autorun); i++)
        g_ptr_array_add(policy->guard.autorun, g_strdup(autorun[i]));
}

void
secrets_filter_etc(Policy *policy, const Launch *launch)
{
    policy->etc_store = g_build_filename(launch->places->state, "etc", NULL);
    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        add_copies(policy->guard.name_rules, (*layer)->filesystem.name_rules);
        add_copies(policy->guard.content_rules, (*layer)->filesystem.content_rules);
    }
}

bool
secrets_run_scanner(Policy *policy, Launch *launch, const JailPrograms *programs, GError **error)
{
    const char *command = SETTING(launch->settings, filesystem.scanner);
    if (command == NULL || policy->guard.project == NULL ||
        mounts_project_scan_level(launch) != SCAN_LEVEL_ALL)
        return true;

    /* It sees the project with its secrets, read-only. */
    g_autoptr(Policy) side_jail =
        side_jail_new(policy, launch, (char *[]){"/bin/sh", "-c", (char *)command, NULL});
    policy_grant(side_jail, GRANT_SHOW, launch->project->root, NULL);
    g_free(side_jail->directory);
    side_jail->directory = g_strdup(launch->project->root);

    struct stat report = {0};
    policy->guard.findings = memfd_create("findings", MFD_CLOEXEC);
    progress_start("running the secretScanner");
    int status =
        side_jail_run(side_jail, policy, programs, policy->guard.findings, SCANNER_SECONDS);
    progress_end();
    if (status >= 0 && status <= SCANNER_FOUND_SOME &&
        fstat(policy->guard.findings, &report) == 0 && report.st_size > 0)
        return true;

    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "filesystem.secretScanner gave no report, and ended with status %d. It must print a JSON array and exit 0 or 1, within %d seconds. Try it in the project's folder.",
        status, SCANNER_SECONDS);
    return false;
}
