/* Secrets at rest. A record is
 *
 *     "slv" | format version, 1 byte | nonce, 24 bytes | ciphertext | tag, 16 bytes
 *
 * under XChaCha20-Poly1305. The associated data is the first four bytes, the Account's name, a
 * NUL, the agent's name and a NUL: a record that is moved to another Account or agent does not
 * open. Records are not trusted; where they are kept is the caller's business.
 *
 * For when the vault's key is not at hand, an X25519 key pair is derived from it. Whoever knows the
 * public half can make a record of the form
 *
 *     "slp" | format version, 1 byte | a new key, by crypto_box_seal | a record under that key
 *
 * The caller owns every result. */
#pragma once

#include "vault/key.h"

/* @plain, encrypted under @key for this Account and agent. */
GBytes *record_encrypt(const Secret *key, const char *account, const char *agent,
                       const Secret *plain);

/* What @record holds, or NULL with @error set if it was changed, encrypted for someone else or
 * under another key, or has a later format. */
Secret *record_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record,
                       GError **error);

/* The public half, in hexadecimal. */
char *public_key_of(const Secret *key);

/* As record_encrypt; NULL if @public_key is none. */
GBytes *public_key_encrypt(const char *public_key, const char *account, const char *agent,
                           const Secret *plain);

/* As record_decrypt; NULL if it does not open. */
Secret *public_key_decrypt(const Secret *key, const char *account, const char *agent,
                           GBytes *record);
