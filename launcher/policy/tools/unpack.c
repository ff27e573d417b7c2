/* An agent that unpacks a library and loads it cannot where nothing writable is executable. So it
 * does that once for each version, in an side jail, and its Jails get the folder read-only. */
#include "launcher/policy/tools/command.h"

#include <sys/stat.h>

#include "accounts/tree.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/run/side-jail.h"

#define UNPACKED_PATH "/run/slop/unpacked"
#define UNPACK_SECONDS 60

void
unpack_compose(Policy *policy, const Launch *launch, const char *agent)
{
    struct stat status;
    if (!policy->programs.is_closed || launch->agent->unpack_variable == NULL ||
        stat(agent, &status) < 0)
        return;
    g_autofree char *spelled = g_strdup_printf(
        "%s/%s/unpacked/%ju-%jd-%jd", launch->places->state_home, launch->agent->name,
        (uintmax_t)status.st_ino, (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    g_autofree char *folder = path_real(spelled);
    policy_grant(policy, GRANT_SHOW, folder, UNPACKED_PATH);
    policy_set_variable(policy, launch->agent->unpack_variable, UNPACKED_PATH);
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
unpack_run(Policy *policy, const Launch *launch, const JailPrograms *programs, GError **error)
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
    g_autofree char *agent = command_find_agent(launch);
    if (agent != NULL && g_mkdir_with_parents(parent, 0700) == 0 && g_mkdtemp(draft) != NULL) {
        g_autoptr(Policy) side_jail = side_jail_new(
            policy, launch, (char *[]){agent, (char *)launch->agent->unpack_argument, NULL});
        toolchain_grant_program(&(Toolchain){side_jail, launch->exposure, launch->project->root},
                                agent);
        policy_grant(side_jail, GRANT_OWN, draft, UNPACKED_PATH);
        policy_set_variable(side_jail, launch->agent->unpack_variable, UNPACKED_PATH);
        progress_start("letting the agent unpack its libraries");
        if (side_jail_run(side_jail, policy, programs, -1, UNPACK_SECONDS) < 0 ||
            rename(draft, folder) < 0)
            tree_remove(draft); /* another launch may have been quicker */
        progress_end();
    }
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s could not unpack its libraries into %s. Check that it runs without tools.only.",
                launch->agent->name, folder);
    return false;
}
