/* One connection from the Jail, and its requests in turn. Bodies pass in both directions as they
 * come, and are never held whole. */
#pragma once

#include <jansson.h>

#include "vault/secret.h"

typedef struct {
    const json_t *rules; /* see request.h */
    const Secret *key;
    const GPtrArray *spellings; /* see scrub.h */
} Seal;

/* Takes @client, and returns when it is done with. */
void session_serve(const Seal *seal, int client);
