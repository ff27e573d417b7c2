/* Entering the namespaces that bubblewrap or Podman has made. No other file does.
 *
 * A @namespace is a descriptor, and stays the caller's. Its owner is the user namespace in which it
 * was made. Whoever enters that has every capability there and can never leave, and must have only
 * one thread. All but the calls in a child fail with errno set. */
#pragma once

#include <glib.h>
#include <sched.h>
#include <stdbool.h>

#define NAMESPACE_CALL_SECONDS 10

/* The caller owns the result. */
int namespace_open_owner(int namespace);

bool namespace_enter_owner(int namespace);

/* For a process that is in its owner. @type is CLONE_NEWNS or CLONE_NEWNET. */
bool namespace_enter(int namespace, int type);

/* Enters the owner, then the namespace. */
bool namespace_join(int namespace, int type);

/* Enters the owner of @namespace, and there a copy of the caller's own mounts: only mounts of one's
 * own namespace can be cloned. The copies are slaves, so nothing mounted on them reaches the host.
 */
bool namespace_copy_mounts(int namespace);

/* Moves on into a new network namespace, which has only a loopback. */
bool namespace_new_network(void);

/* A new user namespace that maps only nobody, for a mount on which no other id owns anything. The
 * caller owns it. */
int namespace_new_without_owners(void);

/* Gives up every capability; or, @to_listen, all but those to bind low ports and to filter a TCP
 * socket. */
bool namespace_drop_capabilities(bool to_listen);

/* Its working directory is the host's /proc/self/fd, by which descriptors have names. It may set
 * @result to a descriptor. */
typedef bool NamespaceWork(const void *data, int *result, GError **error);

/* Runs @work in a child that has joined the mount @namespace, for at most NAMESPACE_CALL_SECONDS.
 * Sets @result, unless that is NULL, to the child's descriptor, which the caller owns. */
bool namespace_call(int namespace, NamespaceWork *work, const void *data, int *result,
                    GError **error);

/* The same, in a child that has called namespace_copy_mounts. */
bool namespace_call_in_copy(int namespace, NamespaceWork *work, const void *data, int *result,
                            GError **error);
