/* The vault's key in the Secret Service, as an item with the attributes application=slop and
 * key=ID. A helper does the talking: libsecret is slow to load, and a keyring can hang. */
#pragma once

#include "vault/secret.h"

typedef struct {
    const char *program; /* slop-keyring */
    bool may_prompt;     /* a locked keyring may ask the user, and gets time for that */
} Keyring;

/* With no Secret Service at all, these fail with VAULT_NO_KEYRING. The caller owns the key. */
Secret *keyring_get(const Keyring *keyring, const char *id, GError **error);
bool keyring_set(const Keyring *keyring, const char *id, const Secret *key, GError **error);
bool keyring_clear(const Keyring *keyring, const char *id, GError **error);

/* Whether a key could be stored now. It stores nothing. */
bool keyring_probe(const Keyring *keyring, GError **error);

/* slop-keyring get|set|clear|probe ID prompt|silent; keys are raw bytes on its standard streams. */
enum {
    KEYRING_DONE,
    KEYRING_FAILED,
    KEYRING_ABSENT = 3,
    KEYRING_LOCKED,
    KEYRING_NO_ITEM,
};
