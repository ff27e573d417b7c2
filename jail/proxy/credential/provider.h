/* TLS connections to the provider, by way of the Gate. This is the only user of OpenSSL. */
#pragma once

#include "jail/proxy/http/writer.h"
#include "vault/secret.h"

/* The Policy gives all but the last two as a JSON object with these names, in camel case. */
typedef struct {
    int port;         /* where the relay listens, on the Jail's loopback */
    const char *host; /* the provider */
    int host_port;
    const char *placeholder; /* what the Jail has in the key's place */
    json_t *headers; /* the names, in lower case, of the fields in which the provider takes a key */
    json_t *routes;  /* "METHOD PATH", in which a "*" is any text; nothing else passes */
    int seconds;     /* how long the provider may be silent */
    const Secret *key;
    const GPtrArray *spellings; /* see scrub.h */
} SealedKey;

/* Call it while files can be opened. @authorities is PEM, and must last. */
bool provider_init(const char *authorities);

/* Clients try again after a 502 or a 504, and not after this. */
#define STATUS_UNTRUSTED 424

/* A stream whose certificate is good for the provider's host, which the caller owns. Otherwise
 * NULL, with the refusal of @request set unless its client has left. */
Stream *provider_connect(const SealedKey *sealed, HttpMessage *request);
