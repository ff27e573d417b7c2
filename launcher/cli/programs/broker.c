/* slop-broker: one for each user, started by slop as broker/paths.h describes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "broker/activation.h"
#include "broker/daemon.h"
#include "broker/paths.h"
#include "jail/sys/seccomp/seccomp.h"
#include "vault/secret.h"

static void
reset_process(void)
{
    umask(077);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files; /* each Lease takes one */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int
main(int argc, char **argv)
{
    bool by_systemd = argc == 1 && activation_started_us();
    bool is_dry = argc == 2 + BROKER_ARGUMENTS && g_str_equal(argv[1], BROKER_DRY);
    if (!by_systemd && !is_dry &&
        (argc != 1 + BROKER_ARGUMENTS || fcntl(BROKER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)) {
        fputs("slop-broker is started by slop, when it is needed.\n", stderr);
        return 2;
    }

    reset_process();
    g_autoptr(GError) error = NULL;
    if (!secrets_init(&error)) {
        daemon_report(error->message);
        return 1;
    }
    if (!seccomp_confine(&seccomp_broker)) {
        daemon_report("the kernel refused the broker's seccomp filter. Run: slop doctor");
        return 1;
    }
    if (is_dry)
        return daemon_run(argv + 2, true) ? 0 : 1;
    if (!by_systemd)
        return activation_hand_over(argv + 1) || daemon_run(argv + 1, false) ? 0 : 1;

    /* Another installation's slop hangs up, and runs its own broker. */
    g_auto(GStrv) arguments = activation_take_over();
    return arguments == NULL || daemon_run(arguments, false) ? 0 : 1;
}
