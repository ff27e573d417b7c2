/* slop-gate: enforces the Host Whitelist for one Jail, as policy/conf-keys.h describes.
 *
 * It is two processes: the child in inner/inner.h, which reads the Jail's bytes, and the parent in
 * outer/outer.h, which decides and connects. They last as long as the Jail, whatever becomes of the
 * launcher, and if either dies, the Jail has no network. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/net/inner/inner.h"
#include "jail/net/outer/hosts.h"
#include "jail/net/outer/outer.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/seccomp/seccomp.h"

int
main(void)
{
    const GString *conf = conf_receive(CONF_LAUNCH_DIR);
    signal(SIGPIPE, SIG_IGN);
    loop_raise_file_limit();

    /* In this order, so that no change to the persistent whitelist falls between the two. */
    const char *launch_dir = conf_get(conf, CONF_LAUNCH_DIR);
    int control = control_socket_listen(launch_dir, LAUNCH_DIR_CONTROL, SOCK_SEQPACKET);
    if (control < 0) {
        dprintf(STDERR_FILENO, "the Gate cannot listen at %s" LAUNCH_DIR_CONTROL ": %m\n",
                launch_dir);
        _exit(1);
    }
    g_autoptr(GError) error = NULL;
    Whitelist *hosts = hosts_init(conf, &error);
    int ends[2];
    pid_t child = hosts != NULL && channel_pair(ends) ? fork() : -1;
    if (child < 0) {
        dprintf(STDERR_FILENO, "%s\n", error != NULL ? error->message : "the Gate cannot start.");
        _exit(1);
    }

    if (child == 0) {
        close(ends[0]);
        close(control);
        close(PROXY_CREDENTIAL_FD);
        inner_serve(conf, hosts, ends[1]);
    }
    close(ends[1]);
    close(CHANNEL_FD);
    close(RELAY_CHANNEL_FD);
    if (seccomp_confine(&seccomp_dialer))
        outer_serve(conf, ends[0], control);
    else
        dprintf(STDERR_FILENO, "the Gate cannot confine itself: %m\n");

    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    /* After a failed start the builder may yet look for the launch directory, and would blame its
     * absence. */
    if (!WIFEXITED(status) || WEXITSTATUS(status) == 0)
        launch_dir_remove(launch_dir);
    else
        unlink(g_strconcat(launch_dir, LAUNCH_DIR_CONTROL, NULL));
    _exit(0);
}
