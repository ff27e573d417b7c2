/* slop-keyring: see vault/keyring.h. The item holds the key in hexadecimal, so that secret-tool can
 * back it up. The caller keeps the time limit. */
#include <libsecret/secret.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/control.h"
#include "vault/key.h"
#include "vault/keyring.h"

#define INPUT_SECONDS 5

static const SecretSchema schema = {
    .name = "slop.VaultKey",
    .flags = SECRET_SCHEMA_DONT_MATCH_NAME,
    .attributes = {{"application", SECRET_SCHEMA_ATTRIBUTE_STRING},
                   {"key", SECRET_SCHEMA_ATTRIBUTE_STRING}},
};

static int
get(SecretService *service, GHashTable *attributes, bool may_prompt)
{
    GError *error = NULL;
    SecretSearchFlags flags = SECRET_SEARCH_LOAD_SECRETS | (may_prompt ? SECRET_SEARCH_UNLOCK : 0);
    const GList *items =
        secret_service_search_sync(service, &schema, attributes, flags, NULL, &error);
    if (items == NULL)
        return error != NULL ? KEYRING_FAILED : KEYRING_NO_ITEM;

    SecretValue *value = secret_item_get_secret(items->data);
    const char *text = value != NULL ? secret_value_get_text(value) : NULL;
    if (text == NULL)
        return KEYRING_LOCKED;

    g_autoptr(Secret) key = secret_new(VAULT_KEY_SIZE);
    bool sent =
        sodium_hex2bin(key->bytes, key->length, text, strlen(text), "\n", NULL, NULL) == 0 &&
        secret_write(key, STDOUT_FILENO);
    return sent ? KEYRING_DONE : KEYRING_FAILED;
}

/* Never the session's collection, which is forgotten at logout. */
static int
set(SecretService *service, GHashTable *attributes, const Secret *key, bool may_prompt)
{
    SecretCollection *collection = secret_collection_for_alias_sync(
        service, SECRET_COLLECTION_DEFAULT, SECRET_COLLECTION_NONE, NULL, NULL);
    if (collection == NULL && !may_prompt)
        return KEYRING_ABSENT;
    if (collection != NULL && secret_collection_get_locked(collection) && !may_prompt)
        return KEYRING_LOCKED;

    g_autoptr(Secret) text = secret_new(2 * key->length);
    sodium_bin2hex((char *)text->bytes, text->length + 1, key->bytes, key->length);
    SecretValue *value = secret_value_new((const char *)text->bytes, -1, "text/plain");
    if (secret_service_store_sync(service, &schema, attributes, SECRET_COLLECTION_DEFAULT,
                                  "slop's vault key", value, NULL, NULL))
        return KEYRING_DONE;
    return collection != NULL && secret_collection_get_locked(collection) ? KEYRING_LOCKED
                                                                          : KEYRING_FAILED;
}

static int
probe(SecretService *service)
{
    SecretCollection *collection = secret_collection_for_alias_sync(
        service, SECRET_COLLECTION_DEFAULT, SECRET_COLLECTION_NONE, NULL, NULL);
    if (collection == NULL)
        return KEYRING_ABSENT;
    return secret_collection_get_locked(collection) ? KEYRING_LOCKED : KEYRING_DONE;
}

static int
serve(const char *verb, const char *id, bool may_prompt)
{
    g_autoptr(Secret) key = secret_read(STDIN_FILENO, VAULT_KEY_SIZE, INPUT_SECONDS, false, NULL);
    GError *error = NULL;
    SecretService *service = secret_service_get_sync(SECRET_SERVICE_OPEN_SESSION, NULL, &error);
    if (service == NULL)
        return error->domain != G_DBUS_ERROR || error->code == G_DBUS_ERROR_SERVICE_UNKNOWN
                   ? KEYRING_ABSENT
                   : KEYRING_FAILED;
    if (g_str_equal(verb, "probe"))
        return probe(service);

    GHashTable *attributes =
        secret_attributes_build(&schema, "application", "slop", "key", id, NULL);
    if (g_str_equal(verb, "get"))
        return get(service, attributes, may_prompt);
    if (g_str_equal(verb, "set"))
        return key != NULL ? set(service, attributes, key, may_prompt) : KEYRING_FAILED;
    secret_service_clear_sync(service, &schema, attributes, NULL, &error);
    return error == NULL ? KEYRING_DONE : KEYRING_FAILED;
}

int
main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("slop-keyring is started by slop.\n", stderr);
        return 2;
    }
    bool is_ready = secrets_init(NULL) && seccomp_confine(&seccomp_bus_client);
    _exit(is_ready ? serve(argv[1], argv[2], g_str_equal(argv[3], "prompt")) : KEYRING_FAILED);
}
