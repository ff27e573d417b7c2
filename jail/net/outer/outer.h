/* The Gate's outer half. It stays on the host's network, and sees no packet from the Jail: only
 * hosts and ports from the inner half, which it does not trust. It decides on each, asks the user
 * where it may, has the connection made, and keeps the log. */
#pragma once

#include <glib.h>

/* Returns when the channel to the @inner half closes. @control is the control socket. */
void outer_serve(const GString *conf, int inner, int control);
