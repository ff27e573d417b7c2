/* TLS connections to the provider, by way of the Gate. This is the only user of OpenSSL. */
#pragma once

#include "jail/proxy/credential/request.h"

/* Call it while files can be opened. @authorities is PEM, and must last. */
bool provider_init(const char *authorities);

/* Clients try again after a 502 or a 504, and not after this. */
#define STATUS_UNTRUSTED 424

/* A stream whose certificate is good for the provider's host, which the caller owns. Otherwise
 * NULL, with the refusal of @request set unless its client has left. */
Stream *provider_connect(const SealedKey *sealed, HttpMessage *request);
