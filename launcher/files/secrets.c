#include "launcher/files/files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/error.h"
#include "launcher/toolchain.h"

#define SCANNER_SECONDS 300
#define SCANNER_FOUND_SOME 1 /* gitleaks's status */

/* What shells, editors, hook managers and agents act on when they are merely opened in a folder. */
static const char *const notable[] = {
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
    policy->guard.records = g_strdup(launch->places->masks);
    policy->guard.cache = g_strdup(launch->places->scans);
    for (size_t i = 0; i < G_N_ELEMENTS(notable); i++)
        g_ptr_array_add(policy->guard.notable, g_strdup(notable[i]));

    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        add_copies(policy->guard.name_rules, (*layer)->filesystem.name_rules);
        add_copies(policy->guard.content_rules, (*layer)->filesystem.content_rules);
    }
}

/* It sees the project with its secrets, read-only, and the tools; it has no network and no state.
 */
static Policy *
scanner_policy(const Policy *outer, const Launch *launch, const char *command)
{
    Policy *policy = policy_new();
    policy->program = g_strdup("/bin/sh");
    policy->arguments = g_strdupv((char *[]){"sh", "-c", (char *)command, NULL});
    policy->directory = g_strdup(launch->project->root);
    policy->home = g_strdup(outer->home);
    policy->post = g_strconcat(outer->post, "-scanner", NULL);
    policy->log = g_strdup(outer->log);
    policy->label = json_incref(outer->label);
    add_copies(policy->hidden, outer->hidden);
    add_copies(policy->masked, outer->masked);
    policy_set_variable(policy, "HOME", outer->home);
    policy_set_variable(policy, "PATH", toolchain_search_path());
    policy_grant(policy, GRANT_SHOW, launch->project->root, NULL);
    toolchain_grant_path(&(Toolchain){policy, launch->exposure, launch->project->root});
    return policy;
}

/* Its words may quote the secrets, and are dropped. */
static _Noreturn void
run_scanner(Policy *outer, Launch *launch, const JailPrograms *programs, const char *command,
            int report)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    g_clear_pointer(&outer->secret, secret_free);
    int nothing = open("/dev/null", O_RDWR);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(report, STDOUT_FILENO) < 0 ||
        dup2(nothing, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE + 1);

    const Policy *policy = scanner_policy(outer, launch, command);
    const GPtrArray *plan = jail_plan(policy, programs, NULL);
    Jail *jail =
        plan != NULL ? jail_start(policy, plan, programs, &(JailStart){.hold = -1}, NULL) : NULL;
    if (jail == NULL)
        _exit(EXIT_FAILURE + 1);
    alarm(SCANNER_SECONDS);
    jail_wait(jail, -1, NULL);
    _exit(jail_finish(jail)->status);
}

bool
secrets_run_scanner(Policy *policy, Launch *launch, const JailPrograms *programs, GError **error)
{
    const char *command = SETTING(launch->settings, filesystem.scanner);
    if (command == NULL || policy->guard.project == NULL ||
        mounts_project_sight(launch) != SIGHT_ALL)
        return true;

    policy->guard.findings = memfd_create("findings", MFD_CLOEXEC);
    pid_t child = policy->guard.findings >= 0 ? fork() : -1;
    if (child == 0)
        run_scanner(policy, launch, programs, command, policy->guard.findings);

    int status = -1;
    struct stat report = {0};
    if (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
        WEXITSTATUS(status) <= SCANNER_FOUND_SOME && fstat(policy->guard.findings, &report) == 0 &&
        report.st_size > 0)
        return true;
    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "filesystem.secretScanner gave no report, and ended with status %d. It must print a JSON array and exit 0 or 1, within %d seconds. Try it in the project's folder.",
        WIFEXITED(status) ? WEXITSTATUS(status) : -1, SCANNER_SECONDS);
    return false;
}
