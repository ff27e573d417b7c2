/* A launch's post: where the user's other processes find its Gate, and what its Jail sees of it. It
 * is a path in a private folder, beside the posts of the user's other launches.
 *
 *     POST.sock          the Gate's control socket, which no Jail sees
 *     POST/              read-only in the Jail
 *     POST/denied        what was denied, as in net/outer/log.h
 *     POST/ssh-agent     the filtered socket, if there is one
 *     POST/podman.sock   likewise; see proxy/podman/staging.h for POST.containers/
 *     POST/masked        the masked files, a line for each
 *     POST/git-ignore    see guard/conf.h
 *
 * The control socket takes one packet of text and answers with one, or by closing. Gates outlive
 * upgrades, so these stay as they are:
 *
 *     reload                             "ok", once the lasting whitelist is in force
 *     questions                          a JSON array of {LABEL, host, secondsLeft}
 *     answer once|always|never HOST      "ok" */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define POST_INSIDE "/run/slop/gate" /* where the Jail has POST/ */
#define POST_CONTROL ".sock"
#define POST_DENIED "/denied"
#define POST_MASKED "/masked"
#define POST_SSH_AGENT "/ssh-agent"
#define POST_PODMAN "/podman.sock"
#define POST_OK "ok"
#define POST_PACKET_MAX 65536

/* Makes POST/ and an empty POST/denied. */
bool post_create(const char *post, GError **error);
void post_remove(const char *post);

/* Unix sockets at paths of any length: a descriptor that does not block, or -1 with errno set. */
int post_listen(const char *post, const char *ending, int type);
int post_connect(const char *path, int type);

/* Sends @request to the Gate of @post. Returns where its answer will come, or -1 if it is gone. */
int post_send(const char *post, const char *request);

/* Waits a limited time on what post_send returned, and closes it. The caller owns the answer. */
char *post_receive(int fd);

/* The posts in @folder. The caller owns them. */
GStrv post_list(const char *folder);
