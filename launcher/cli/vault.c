/* slop vault status | unlock | lock | rekey. */
#include "launcher/cli/verbs.h"

#include "broker/vault.h"
#include "launcher/session/unlock.h"

static int
verb_vault_status(const Call *call, GError **error)
{
    g_autoptr(Message) facts = call_broker(call, error, "{ss}", "op", "vault");
    if (facts == NULL)
        return -1;

    const char *source = message_text(facts, "source");
    const char *file = g_strcmp0(source, SOURCE_FILE) == 0 ? call->places->vault_key : NULL;
    g_autoptr(json_t) listing = json_pack(
        "[{ss so ss? sb sO sO sO}]", "source", source != NULL ? source : "none", "keyFile",
        wire_text_new(file), "keyId", message_text(facts, "id"), "locked",
        source != NULL && json_is_true(json_object_get(facts->body, "locked")), "records",
        json_object_get(facts->body, "records"), "pending", json_object_get(facts->body, "pending"),
        "unsaved", json_object_get(facts->body, "unsaved"));

    if (options_has(call->options, OPTION_JSON))
        say_json(listing);
    else
        say_members(json_array_get(listing, 0));
    return 0;
}

static int
verb_vault_unlock(const Call *call, GError **error)
{
    return unlock_vault(call->places, UNLOCK_TOLD, error) ? 0 : -1;
}

static int
verb_vault_lock(const Call *call, GError **error)
{
    g_autoptr(Message) done = call_broker(call, error, "{ss}", "op", "lock");
    g_autoptr(Message) facts =
        done != NULL ? call_broker(call, error, "{ss}", "op", "vault") : NULL;
    if (facts == NULL)
        return -1;

    const char *source = message_text(facts, "source");
    if (g_strcmp0(source, SOURCE_PASSPHRASE) == 0)
        say("Locked. Running launches keep their logins, and a refresh is still saved.");
    else if (g_strcmp0(source, SOURCE_KEYRING) == 0)
        say("Locked. The next launch gets the key from your keyring again, unless that is locked too.");
    else
        fail_with(error,
                  "only a vault with a passphrase or a keyring can be locked. Run: slop vault "
                  "rekey --to passphrase");
    return *error != NULL ? -1 : 0;
}

static int
verb_vault_rekey(const Call *call, GError **error)
{
    static const char *const sources[] = {SOURCE_KEYRING, SOURCE_PASSPHRASE, SOURCE_FILE, NULL};
    const char *source = options_get(call->options, OPTION_TO);
    if (source != NULL && !g_strv_contains(sources, source))
        return call_misuse(error, "--to takes keyring, passphrase or file.");
    if (!unlock_rekey(call->places, source, error))
        return -1;
    say("The vault has a new key, and the old one is gone. Make a new backup.");
    return 0;
}

const Verb vault_verbs[] = {
    {"vault", "status", verb_vault_status, OPERANDS_NONE, TAKES(JSON), "",
     "Shows where the vault's key comes from, whether it is locked, and which logins have changes "
     "that it lacks.",
     "  slop vault status | unlock | lock | rekey [--to keyring|passphrase|file]\n"},
    {"vault", "unlock", verb_vault_unlock},
    {"vault", "lock", verb_vault_lock,
     .manual = "Give the broker the key, or make it forget the key."},
    {"vault", "rekey", verb_vault_rekey, OPERANDS_NONE, TAKES(TO), "[--to keyring|passphrase|file]",
     "Encrypts everything under a new key."},
    {0},
};
