/* The registry and the vault, joined: secrets go in sealed and come out in guarded memory. The
 * vault's key is read for each use and not kept. */
#pragma once

#include "accounts/registry.h"
#include "vault/secret.h"

/* An API key serves every agent. No agent can have this name. */
#define STORE_API_KEY "@key"

typedef struct {
    Registry *registry;
    const char *key_path;
} Store;

/* Sets @secret, which the caller owns, to what is sealed for this Account and agent, or to NULL. */
bool store_get(Store *store, const char *account, const char *agent, Secret **secret,
               GError **error);

/* Makes @secret, or a logout if it is NULL, the current generation, unless it is already. It is on
 * the disk when this returns. */
bool store_put(Store *store, const char *account, const char *agent, const Secret *secret,
               GError **error);
