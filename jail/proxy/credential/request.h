/* Which requests get the key. A request is hostile. Its head is written anew, with no credential
 * but the key. */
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

/* Whether a well-formed @request passes. If not, sets its refusal. */
bool credential_check(const SealedKey *sealed, HttpMessage *request);

/* The head to send for one that has passed. The caller owns it. */
Secret *credential_rewrite(const SealedKey *sealed, const HttpMessage *request);
