#include "launcher/run/side-jail.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "jail/policy.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/files/installed.h"
#include "launcher/policy/tools/tools.h"

#define SCANNER_SECONDS 300
#define SCANNER_FOUND_SOME 1 /* gitleaks's status */
#define UNPACK_SECONDS 60
#define CONVERSATION_SECONDS 300
#define EXPORT_SIZE_MAX (1 << 30)
#define DATA_PATH "/tmp/data" /* inside, opencode's XDG_DATA_HOME */

static void *
copy_path(const void *path, void *unused)
{
    return g_strdup(path);
}

/* For @command, under what @outer hides. The caller adds its grants. */
static Policy *
side_jail_new(const Policy *outer, const Request *request, char **command)
{
    Policy *policy = policy_new();
    policy->program = g_strdup(command[0]);
    policy->arguments = g_strdupv(command);
    policy->directory = g_strdup(outer->home);
    policy->home = g_strdup(outer->home);
    policy->is_nested = outer->is_nested;
    policy->launch_dir =
        outer->launch_dir != NULL ? g_strconcat(outer->launch_dir, "-side", NULL) : NULL;
    policy->log = g_strdup(outer->log);
    policy->label = json_incref(outer->label);
    g_ptr_array_extend(policy->hidden, outer->hidden, copy_path, NULL);
    g_ptr_array_extend(policy->closed, outer->closed, NULL, NULL);
    g_ptr_array_extend(policy->masked, outer->masked, copy_path, NULL);
    secrets_filter_etc(policy, request);
    policy_set_variable(policy, "HOME", outer->home);
    policy_set_variable(policy, "PATH", toolchain_search_path());
    toolchain_grant_path(&(Toolchain){policy, request->exposure, request->project->root});
    return policy;
}

static _Noreturn void
run(const Policy *side_jail, const JailPrograms *programs, int input, int output, unsigned seconds)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nothing = open("/dev/null", O_RDWR);
    const GPtrArray *plan = dup2(input >= 0 ? input : nothing, STDIN_FILENO) >= 0 &&
                                    dup2(output >= 0 ? output : nothing, STDOUT_FILENO) >= 0 &&
                                    dup2(nothing, STDERR_FILENO) >= 0
                                ? jail_plan(side_jail, programs, NULL)
                                : NULL;
    Jail *jail = plan != NULL ? jail_start(side_jail, plan, programs,
                                           &(JailStart){.hold = -1, .findings = -1}, NULL)
                              : NULL;
    if (jail == NULL)
        raise(SIGKILL);
    alarm(seconds);
    jail_wait(jail, -1, NULL);
    _exit(jail_finish(jail)->status);
}

/* Returns its status; or -1 if it did not start, or took more than @seconds. @input and @output may
 * be -1. */
static int
side_jail_run(const Policy *side_jail, const JailPrograms *programs, int input, int output,
              unsigned seconds)
{
    pid_t child = fork();
    if (child == 0)
        run(side_jail, programs, input, output, seconds);

    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
                   WEXITSTATUS(status) != 128 + SIGALRM
               ? WEXITSTATUS(status)
               : -1;
}

bool
side_jail_scan(const Policy *policy, const Request *request, const JailPrograms *programs,
               int *findings, GError **error)
{
    const char *command = SETTING(request->settings, filesystem.scanner);
    if (command == NULL || policy->guard.project == NULL ||
        mounts_project_scan_level(request) != SCAN_LEVEL_ALL)
        return true;

    /* It sees the project with its secrets, read-only. */
    g_autoptr(Policy) side_jail =
        side_jail_new(policy, request, (char *[]){"/bin/sh", "-c", (char *)command, NULL});
    policy_grant(side_jail, GRANT_SHOW, request->project->root, NULL);
    g_free(side_jail->directory);
    side_jail->directory = g_strdup(request->project->root);

    struct stat report = {0};
    *findings = memfd_create("findings", MFD_CLOEXEC);
    progress_start("running the secretScanner");
    int status = side_jail_run(side_jail, programs, -1, *findings, SCANNER_SECONDS);
    progress_end();
    if (status >= 0 && status <= SCANNER_FOUND_SOME && fstat(*findings, &report) == 0 &&
        report.st_size > 0)
        return true;

    return fail_with(
        error,
        "filesystem.secretScanner gave no report, and ended with status %d. It must print a JSON array and exit 0 or 1, within %d seconds. Try it in the project's folder.",
        status, SCANNER_SECONDS);
}

static void
remove_older(const char *folder)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        if (!g_str_has_prefix(path, folder))
            tree_remove(path);
    }
}

bool
side_jail_unpack(const Policy *policy, const Request *request, const Session *session,
                 const JailPrograms *programs, GError **error)
{
    const char *folder = NULL;
    for (unsigned i = 0; i < policy->grants->len; i++)
        if (g_str_equal(((const Grant *)policy->grants->pdata[i])->target, UNPACKED_PATH))
            folder = ((const Grant *)policy->grants->pdata[i])->source;
    if (folder == NULL || g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;

    remove_older(folder);
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autofree char *draft = g_strconcat(folder, ".XXXXXX", NULL);
    g_autofree char *agent = command_find_agent(request, session);
    if (agent != NULL && g_mkdir_with_parents(parent, 0700) == 0 && g_mkdtemp(draft) != NULL) {
        g_autoptr(Policy) side_jail = side_jail_new(
            policy, request, (char *[]){agent, (char *)request->agent->unpack_argument, NULL});
        toolchain_grant_program(&(Toolchain){side_jail, request->exposure, request->project->root},
                                agent);
        policy_grant(side_jail, GRANT_OWN, draft, UNPACKED_PATH);
        policy_set_variable(side_jail, request->agent->unpack_variable, UNPACKED_PATH);
        progress_start("letting the agent unpack its libraries");
        if (side_jail_run(side_jail, programs, -1, -1, UNPACK_SECONDS) < 0 ||
            rename(draft, folder) < 0)
            tree_remove(draft); /* another launch may have been quicker */
        progress_end();
    }
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;
    return fail_with(
        error, "%s could not unpack its libraries into %s. Check that it runs without tools.only.",
        request->agent->name, folder);
}

int
side_jail_export(const Policy *policy, const Request *request, const JailPrograms *programs,
                 const char *database, const char *id)
{
    g_autofree char *program = g_build_filename(programs->libexec, "slop-conversations", NULL);
    g_autoptr(Policy) side_jail =
        side_jail_new(policy, request, (char *[]){program, DATA_PATH, (char *)id, NULL});
    toolchain_grant(&(Toolchain){side_jail, request->exposure, request->project->root}, program);

    /* Not their folder, which has the login. With SQLite's locks, a running agent does no harm. */
    for (const char *const *ending = LIST("", "-wal", "-shm"); *ending != NULL; ending++) {
        g_autofree char *source = g_strconcat(database, *ending, NULL);
        g_autofree char *target = g_strconcat(DATA_PATH, *ending, NULL);
        if (host_type(source) == S_IFREG)
            policy_grant(side_jail, GRANT_COPY, source, target);
    }

    g_autofd int output = memfd_create("conversation", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return ftruncate(output, EXPORT_SIZE_MAX) == 0 &&
                   fcntl(output, F_ADD_SEALS, F_SEAL_GROW) == 0 &&
                   side_jail_run(side_jail, programs, -1, output, CONVERSATION_SECONDS) == 0 &&
                   ftruncate(output, lseek(output, 0, SEEK_CUR)) == 0
               ? g_steal_fd(&output)
               : -1;
}

bool
side_jail_import(const Policy *policy, const Request *request, const Session *session,
                 const JailPrograms *programs, const char *folder, int exported, GError **error)
{
    g_autofree char *agent = command_find_agent(request, session);
    if (agent == NULL)
        return fail_with(
            error, "--continue-from needs an opencode that is installed outside the project.");
    g_autoptr(Policy) side_jail =
        side_jail_new(policy, request, (char *[]){agent, "import", "--pure", "/dev/stdin", NULL});
    Toolchain toolchain = {side_jail, request->exposure, request->project->root};
    managers_compose(&toolchain, request);
    toolchain_grant_program(&toolchain, agent);
    policy_grant(side_jail, GRANT_OWN, folder, DATA_PATH "/opencode");
    policy_set_variable(side_jail, "XDG_DATA_HOME", DATA_PATH);
    policy_set_variable(side_jail, "OPENCODE_DISABLE_MODELS_FETCH", "1");
    policy_set_variable(side_jail, "npm_config_offline", "true");

    /* The conversation is filed under the working directory, which is empty here. */
    g_autofree char *filler = g_build_filename(policy->directory, ".empty", NULL);
    link_list_add(side_jail->texts, filler, "");
    g_free(side_jail->directory);
    side_jail->directory = g_strdup(policy->directory);

    return (lseek(exported, 0, SEEK_SET) == 0 &&
            side_jail_run(side_jail, programs, exported, -1, CONVERSATION_SECONDS) == 0) ||
           fail_with(error, "opencode could not import the conversation. Its log is in %s/log.",
                     folder);
}
