/* The address of a login page, which a Jail has chosen. A confined child takes it apart. This
 * process only holds each part against a set of letters, and the address against the parts. */
#pragma once

#include "jail/policy.h"

/* Where the page lies. */
typedef struct {
    char host[HOST_NAME_LENGTH_MAX + 1];
    guint64 port;
} Origin;

/* Where it sends the browser when it is done. */
typedef struct {
    char host[sizeof "localhost"];
    guint64 port;
    char path[256];
} Callback;

/* Returns false unless @url names just one callback, on the loopback, and is spelled so that a
 * browser cannot read it as another host. */
bool login_page_read(const char *url, Origin *origin, Callback *callback);

/* Of a callback's @address that is slop's own knowledge. */
bool login_page_read_callback(const char *address, Callback *callback);

bool login_page_is_loopback(const char *host);
