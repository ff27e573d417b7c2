/* One listening socket, whose connections go through the Gate. */
#pragma once

#include <linux/filter.h>

#include "jail/net/inner/connection.h"

typedef struct Listener Listener;

/* A socket that listens at @address, with the socket @filter unless that is NULL; or -1 with errno
 * set. An @exclusive one shares its port with no other. */
int listener_bind(Address address, uint16_t port, const struct sock_fprog *filter, bool exclusive);

/* Whether that has ever listened in the Jail at @port, on its loopback or else beyond. */
bool listener_was_bound(uint16_t port, bool on_loopback);

/* Takes @fd, which may be -1. Its connections go to @host and @port by @route. @host must last.
 * Returns NULL with errno set. */
Listener *listener_new(int fd, ConnectionRoute route, const char *host, uint16_t port);

/* Likewise, but each goes to its own destination, if @find_host knows a host there. */
typedef const char *HostFinder(Address address, char room[INET6_ADDRSTRLEN]);
Listener *listener_new_by_destination(int fd, HostFinder *find_host);

void listener_free(Listener *listener);

bool listener_set_filter(Listener *listener, const struct sock_fprog *filter);
