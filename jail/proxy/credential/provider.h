/* TLS connections to the provider, by way of the Gate. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "jail/proxy/http/stream.h"

#define PROVIDER_HANDSHAKE_SECONDS 20

/* Call it while files can be opened. @authorities is PEM, and must last. */
bool provider_init(const GString *authorities);

/* A stream whose certificate is good for the rules' host. Otherwise NULL, with @status set to an
 * HTTP one and @why, which the caller owns, to a clause. */
Stream *provider_connect(const json_t *rules, int client, int *status, char **why);
