/* The launch directory: where the user's other processes find a launch's Gate, and what its Jail
 * sees of it. It is a path in a private folder, beside those of the user's other launches.
 *
 *     LAUNCH_DIR.sock          the Gate's control socket, which no Jail sees
 *     LAUNCH_DIR/              read-only in the Jail
 *     LAUNCH_DIR/denied        what was denied, as in net/outer/log.h
 *     LAUNCH_DIR/ssh-agent     the filtered socket, if there is one
 *     LAUNCH_DIR/podman.sock   likewise; see proxy/podman/staging.h for LAUNCH_DIR.containers/
 *     LAUNCH_DIR/masked        the masked files, a line for each
 *     LAUNCH_DIR/git-ignore    see git/inside.h
 *
 * The control socket takes one packet of text and answers with one, or by closing. Gates outlive
 * upgrades, so these stay as they are:
 *
 *     reload                             "ok", once the persistent whitelist is in force
 *     questions                          a JSON array of {LABEL, host, secondsLeft}
 *     answer once|always|never HOST      "ok"
 *     launcher                           "ok"; from then on the launcher has the connection,
 *                                        which closes if the launch has ended */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define LAUNCH_DIR_INSIDE "/run/slop/gate" /* where the Jail has LAUNCH_DIR/ */
#define LAUNCH_DIR_CONTROL ".sock"
#define LAUNCH_DIR_DENIED "/denied"
#define LAUNCH_DIR_MASKED "/masked"
#define LAUNCH_DIR_SSH_AGENT "/ssh-agent"
#define LAUNCH_DIR_PODMAN "/podman.sock"
#define CONTROL_OK "ok"
#define CONTROL_LAUNCHER "launcher"
#define CONTROL_PACKET_MAX 65536

/* Makes LAUNCH_DIR/ and an empty LAUNCH_DIR/denied. */
bool launch_dir_create(const char *launch_dir, GError **error);
void launch_dir_remove(const char *launch_dir);

/* Sends @request to the Gate of @launch_dir. Returns where its answer will come, or -1 if it is
 * gone. */
int control_socket_send(const char *launch_dir, const char *request);

/* Waits a limited time on what control_socket_send returned, and closes it. The caller owns the
 * answer. */
char *control_socket_receive(int fd);

/* A connection to the launcher of @launch_dir, or -1. Sets errno to ENOENT if the launch is gone.
 */
int control_socket_reach_launcher(const char *launch_dir);

/* The launch directories in @folder. The caller owns them. */
GStrv launch_dir_list(const char *folder);
