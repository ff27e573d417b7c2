#include "launcher/session/inner.h"

#include <string.h>

#include "broker/wire.h"
#include "launcher/host/say.h"

#define STATE_FOLDER "nested" /* the inner launches' XDG_STATE_HOME, in the outer one's state */
#define HASH_DIGITS 8

static const char *
text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void
replace(char **place, char *path)
{
    g_free(*place);
    *place = path;
}

bool
inner_enter(Places *places, GError **error)
{
    places->outer = json_load_file(INHERITED_LAUNCH_PATH, 0, NULL);
    g_autofree char *state = wire_path_get(json_object_get(places->outer, "state"));
    if (state == NULL)
        return fail_with(
            error,
            "this is already confined in a Jail; see: slop status. To allow a narrower one in it, the user must set \"nesting: true\" and launch again.");

    replace(&places->config_file, g_strdup(INHERITED_CONFIG_PATH));
    replace(&places->state_home, g_build_filename(state, STATE_FOLDER, NULL));
    replace(&places->state, g_build_filename(places->state_home, "slop", NULL));
    places->policy_root = PLACES_POLICY_ORIGINALS;
    places->outer_root = wire_path_get(json_object_get(places->outer, "root"));

    /* Both are the outer Jail's own, and no longer the user's. */
    g_autoptr(GString) path = g_string_new(g_getenv("PATH"));
    if (g_string_replace(path, POLICY_BIN_PATH ":", "", 0) > 0)
        g_setenv("PATH", path->str, TRUE);
    g_unsetenv("SSH_AUTH_SOCK");
    return true;
}

static bool
check_account(const Request *request, GError **error)
{
    const char *held = text_of(json_object_get(request->places->outer, "account"), "name");
    const char *named = request->settings->account;
    const GPtrArray *permitted = request->settings->project->accounts;
    bool is_permitted = permitted == NULL || held == NULL;
    for (unsigned i = 0; !is_permitted && i < permitted->len; i++)
        is_permitted = g_str_equal(((const Account *)permitted->pdata[i])->name, held);
    if (is_permitted && (named == NULL || g_strcmp0(named, held) == 0))
        return true;

    return fail_with(
        error,
        "this launch asks for %s%.100s, but the outer Jail has %s%s, and an inner one gets no other. Launch from outside.",
        named != NULL ? "Account " : "another Account", named != NULL ? named : "",
        held != NULL ? "Account " : "no Account", held != NULL ? held : "");
}

static Secret *
take_key(const char *variable)
{
    const char *value = g_getenv(variable);
    Secret *key = value != NULL ? secret_new(strlen(value)) : NULL;
    if (key != NULL)
        memcpy(key->bytes, value, key->length);
    return key;
}

bool
inner_find_credential(const Request *request, InnerCredential *credential, GError **error)
{
    const json_t *outer = request->places->outer;
    const char *agent = request->agent->name;
    if (!check_account(request, error))
        return false;

    credential->variable = text_of(outer, "keyVariable");
    credential->has_login = json_is_true(json_object_get(outer, "hasLogin")) &&
                            g_strcmp0(text_of(outer, "agent"), agent) == 0;
    g_autoptr(Secret) key = credential->variable != NULL ? take_key(credential->variable) : NULL;
    if (key == NULL && !credential->has_login) {
        say("warning: %s gets no credential, since the outer Jail has none for it. Launch that with --as %s.",
            agent, agent);
        return true;
    }

    const json_t *account = json_object_get(outer, "account");
    if (account != NULL && (credential->account = account_from_json(account, error)) == NULL)
        return false;
    credential->key = g_steal_pointer(&key);
    return true;
}

State *
inner_state_new(const Request *request)
{
    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->project->repository, -1);
    g_autofree char *name = g_strdup_printf("%s-%.*s", request->project->name, HASH_DIGITS, hash);
    g_autofree char *project =
        state_project_directory(request->places->state_home,
                                request->agent != NULL ? request->agent->name : AGENT_NONE, name);
    g_autofree char *directory = state_directory(project, NULL);
    return state_new(directory);
}
