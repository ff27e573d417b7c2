#include "launcher/session/unlock.h"

#include <unistd.h>

#include "broker/vault.h"
#include "launcher/host/say.h"
#include "launcher/session/prompt.h"
#include "vault/key.h"
#include "vault/keyring.h"

#define PASSPHRASE_SIZE_MAX 1024

static Message *
ask_facts(const Places *places, GError **error)
{
    return broker_ask_json(&places->broker, json_pack("{ss}", "op", "vault"), error);
}

static Secret *
read_passphrase(const char *question, GError **error)
{
    g_autoptr(Secret) text = prompt_secret(question, PASSPHRASE_SIZE_MAX, error);
    if (text == NULL) {
        g_prefix_error(error, "cannot take the passphrase: ");
        return NULL;
    }

    size_t start = g_str_has_prefix((const char *)text->bytes, "\xef\xbb\xbf") ? 3 : 0;
    size_t end = text->length;
    while (end > start && (text->bytes[end - 1] == '\n' || text->bytes[end - 1] == '\r'))
        end--;
    secret_crop(text, start, end - start);
    if (text->length == 0)
        return fail_null(error, "the passphrase is empty. Type it, or pipe it in.");
    return g_steal_pointer(&text);
}

static Secret *
choose_passphrase(GError **error)
{
    g_autoptr(Secret) first = read_passphrase("New passphrase for the vault", error);
    if (first == NULL || !isatty(STDIN_FILENO))
        return g_steal_pointer(&first);

    g_autoptr(Secret) again = read_passphrase("The same again", error);
    if (again != NULL && secret_equal(first, again))
        return g_steal_pointer(&first);
    if (again != NULL)
        fail_with(error, "the two differ. Nothing was changed.");
    return NULL;
}

/* The new key is in the keyring before the broker commits to it. If the outcome is in doubt, the
 * item stays. */
static bool
change_key(const Places *places, const Message *facts, const char *source, bool may_prompt,
           GError **error)
{
    Keyring keyring = {places->keyring_program, may_prompt};
    const char *old_id = message_text(facts, "id");
    g_autoptr(Message) request =
        message_new(json_pack("{ss ss ss?}", "op", "rekey", "source", source, "from", old_id));
    g_autofree char *id = NULL;

    if (g_str_equal(source, SOURCE_PASSPHRASE)) {
        g_autofree char *recipe = passphrase_new_recipe();
        g_autoptr(Secret) passphrase = choose_passphrase(error);
        json_object_set_new(request->body, "recipe", json_string(recipe));
        if (passphrase == NULL ||
            (request->secret = passphrase_to_key(passphrase, recipe, error)) == NULL)
            return false;
    } else if (g_str_equal(source, SOURCE_KEYRING)) {
        request->secret = vault_key_new();
        id = vault_key_id(request->secret);
        if (!keyring_set(&keyring, id, request->secret, error))
            return false;
    }

    g_autoptr(Message) reply = broker_ask(&places->broker, request, error);
    g_autoptr(Message) now = reply == NULL && id != NULL ? ask_facts(places, NULL) : NULL;
    if (now != NULL && g_strcmp0(message_text(now, "id"), id) != 0)
        keyring_clear(&keyring, id, NULL);
    if (reply != NULL && g_strcmp0(message_text(facts, "source"), SOURCE_KEYRING) == 0)
        keyring_clear(&keyring, old_id, NULL);
    return reply != NULL;
}

/* A keyring that is there but unusable is an error, not a reason to settle for a file. */
static bool
choose_first_source(const Places *places, const Message *facts, bool may_prompt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (change_key(places, facts, SOURCE_KEYRING, may_prompt, &failure)) {
        say("slop: the vault's key is now in your keyring. See: slop vault status");
        return true;
    }
    if (g_error_matches(failure, VAULT_ERROR, VAULT_NO_KEYRING)) {
        g_clear_error(&failure);
        if (change_key(places, facts, SOURCE_FILE, false, &failure))
            return true;
    }

    g_autoptr(Message) now = ask_facts(places, NULL);
    if (now != NULL && message_text(now, "source") != NULL)
        return true; /* another launch was quicker */
    return fail_with(
        error,
        "%s To keep the vault's key elsewhere, run: slop vault rekey --to passphrase (or file)",
        failure->message);
}

static Secret *
fetch_key(const Places *places, const Message *facts, UnlockManner manner, GError **error)
{
    if (g_str_equal(message_text(facts, "source"), SOURCE_KEYRING))
        return keyring_get(&(Keyring){places->keyring_program, manner == UNLOCK_TOLD},
                           message_text(facts, "id"), error);

    if (manner == UNLOCK_SILENTLY || (manner == UNLOCK_ASKING && !say_can_ask()))
        return fail_null(error, "the vault is locked. Run: slop vault unlock");
    g_autoptr(Secret) passphrase = read_passphrase("The vault's passphrase", error);
    return passphrase != NULL ? passphrase_to_key(passphrase, message_text(facts, "recipe"), error)
                              : NULL;
}

bool
unlock_vault(const Places *places, UnlockManner manner, GError **error)
{
    g_autoptr(Message) facts = ask_facts(places, error);
    if (facts == NULL || !json_is_true(json_object_get(facts->body, "locked")))
        return facts != NULL;

    const char *source = message_text(facts, "source");
    if (source == NULL)
        return choose_first_source(places, facts, manner == UNLOCK_TOLD, error);

    /* A key file needs no unlocking; "settle" says what is wrong with it. */
    bool is_file = g_str_equal(source, SOURCE_FILE);
    g_autoptr(Message) request =
        message_new(json_pack("{ss}", "op", is_file ? "settle" : "unlock"));
    if (!is_file && (request->secret = fetch_key(places, facts, manner, error)) == NULL)
        return false;
    g_autoptr(Message) reply = broker_ask(&places->broker, request, error);
    return reply != NULL;
}

Message *
unlock_and_ask(const Places *places, const Message *request, UnlockManner manner, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    Message *reply = broker_ask(&places->broker, request, &refusal);
    if (g_error_matches(refusal, VAULT_ERROR, VAULT_LOCKED)) {
        /* Where nobody was asked, the refusal says more: it names what is waiting. */
        g_autoptr(GError) failure = NULL;
        if (unlock_vault(places, manner, &failure))
            return broker_ask(&places->broker, request, error);
        if (manner != UNLOCK_SILENTLY) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    if (reply == NULL)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return reply;
}

Message *
unlock_and_ask_json(const Places *places, json_t *body, UnlockManner manner, GError **error)
{
    g_autoptr(Message) request = message_new(body);
    return unlock_and_ask(places, request, manner, error);
}

bool
unlock_rekey(const Places *places, const char *source, GError **error)
{
    g_autoptr(Message) facts = ask_facts(places, error);
    if (facts == NULL)
        return false;
    bool is_empty = json_integer_value(json_object_get(facts->body, "records")) == 0 &&
                    json_array_size(json_object_get(facts->body, "pending")) == 0;
    if (!is_empty && !unlock_vault(places, UNLOCK_ASKING, error))
        return false;

    if (source == NULL)
        source = message_text(facts, "source");
    return source != NULL ? change_key(places, facts, source, true, error)
                          : choose_first_source(places, facts, true, error);
}
