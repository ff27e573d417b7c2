/* The vault's key from a passphrase, by Argon2id. A recipe is what else it takes, and is no secret:
 *
 *     argon2id:PASSES:MEMORY IN BYTES:SALT IN BASE64
 */
#pragma once

#include "vault/secret.h"

/* A recipe with a new salt. The caller owns it. */
char *passphrase_new_recipe(void);

/* Takes most of a second. The caller owns the key. */
Secret *passphrase_to_key(const Secret *passphrase, const char *recipe, GError **error);
