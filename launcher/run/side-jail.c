#include "launcher/run/side-jail.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/host/toolchain.h"
#include "launcher/policy/files/files.h"

static void *
copy_path(const void *path, void *unused)
{
    return g_strdup(path);
}

Policy *
side_jail_new(const Policy *outer, const Launch *launch, char **command)
{
    Policy *policy = policy_new();
    policy->program = g_strdup(command[0]);
    policy->arguments = g_strdupv(command);
    policy->directory = g_strdup(outer->home);
    policy->home = g_strdup(outer->home);
    policy->is_nested = outer->is_nested;
    policy->launch_dir =
        outer->launch_dir != NULL ? g_strconcat(outer->launch_dir, "-errand", NULL) : NULL;
    policy->log = g_strdup(outer->log);
    policy->label = json_incref(outer->label);
    g_ptr_array_extend(policy->hidden, outer->hidden, copy_path, NULL);
    g_ptr_array_extend(policy->masked, outer->masked, copy_path, NULL);
    secrets_filter_etc(policy, launch);
    policy_set_variable(policy, "HOME", outer->home);
    policy_set_variable(policy, "PATH", toolchain_search_path());
    toolchain_grant_path(&(Toolchain){policy, launch->exposure, launch->project->root});
    return policy;
}

static _Noreturn void
run(const Policy *side_jail, Policy *outer, const JailPrograms *programs, int output,
    unsigned seconds)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    g_clear_pointer(&outer->secret, secret_free);
    g_clear_pointer(&outer->seal.key, secret_free);
    int nothing = open("/dev/null", O_RDWR);
    const GPtrArray *plan = dup2(nothing, STDIN_FILENO) >= 0 &&
                                    dup2(output >= 0 ? output : nothing, STDOUT_FILENO) >= 0 &&
                                    dup2(nothing, STDERR_FILENO) >= 0
                                ? jail_plan(side_jail, programs, NULL)
                                : NULL;
    Jail *jail =
        plan != NULL ? jail_start(side_jail, plan, programs, &(JailStart){.hold = -1}, NULL) : NULL;
    if (jail == NULL)
        raise(SIGKILL);
    alarm(seconds);
    jail_wait(jail, -1, NULL);
    _exit(jail_finish(jail)->status);
}

int
side_jail_run(const Policy *side_jail, Policy *outer, const JailPrograms *programs, int output,
              unsigned seconds)
{
    pid_t child = fork();
    if (child == 0)
        run(side_jail, outer, programs, output, seconds);

    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
                   WEXITSTATUS(status) != 128 + SIGALRM
               ? WEXITSTATUS(status)
               : -1;
}
