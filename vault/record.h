/* Secrets at rest. A record is
 *
 *     "slv" | format version, 1 byte | nonce, 24 bytes | ciphertext | tag, 16 bytes
 *
 * under XChaCha20-Poly1305. The associated data is the first four bytes, the Account's name, a
 * NUL, the agent's name and a NUL: a record that is moved to another Account or agent does not
 * open. Records are not trusted; where they are kept is the caller's business. */
#pragma once

#include "vault/secret.h"

#define VAULT_KEY_SIZE 32

/* @plain, encrypted under @key for this Account and agent. The caller owns it. */
GBytes *record_encrypt(const Secret *key, const char *account, const char *agent,
                       const Secret *plain);

/* What @record holds, or NULL with @error set if it was changed, encrypted for someone else or
 * under another key, or has a later format. The caller owns it. */
Secret *record_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record,
                       GError **error);
