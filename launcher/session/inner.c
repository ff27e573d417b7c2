#include "launcher/session/inner.h"

#include <string.h>

#include "broker/wire.h"
#include "jail/policy/launch-dir.h"
#include "launcher/host/error.h"
#include "launcher/host/say.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/network/network.h"
#include "launcher/policy/status.h"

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
nest_enter(Places *places, GError **error)
{
    places->outer = json_load_file(INHERITED_LAUNCH_PATH, 0, NULL);
    g_autofree char *state = wire_path_get(json_object_get(places->outer, "state"));
    if (state == NULL) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "this is already confined in a Jail; see: slop status. To allow a narrower one in it, the user must set \"nesting: true\" and launch again.");
        return false;
    }

    replace(&places->config_file, g_strdup(INHERITED_CONFIG_PATH));
    replace(&places->state_home, g_build_filename(state, STATE_FOLDER, NULL));
    replace(&places->state, g_build_filename(places->state_home, "slop", NULL));

    /* Both are the outer Jail's own, and no longer the user's. */
    g_autoptr(GString) path = g_string_new(g_getenv("PATH"));
    if (g_string_replace(path, POLICY_BIN_PATH ":", "", 0) > 0)
        g_setenv("PATH", path->str, TRUE);
    g_unsetenv("SSH_AUTH_SOCK");
    return true;
}

static bool
check_account(const Launch *launch, GError **error)
{
    const char *held = text_of(json_object_get(launch->places->outer, "account"), "name");
    const char *named = launch->settings->account;
    const GPtrArray *permitted = launch->settings->project->accounts;
    bool is_permitted = permitted == NULL || held == NULL;
    for (unsigned i = 0; !is_permitted && i < permitted->len; i++)
        is_permitted = g_str_equal(((const Account *)permitted->pdata[i])->name, held);
    if (is_permitted && (named == NULL || g_strcmp0(named, held) == 0))
        return true;

    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "this launch asks for %s%.100s, but the outer Jail has %s%s, and an inner one gets no other. Launch from outside.",
        named != NULL ? "Account " : "another Account", named != NULL ? named : "",
        held != NULL ? "Account " : "no Account", held != NULL ? held : "");
    return false;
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

/* An API key serves any agent of its provider, and a login only its own. */
static bool
inherit_credential(Launch *launch, GError **error)
{
    const json_t *outer = launch->places->outer;
    const char *variable = text_of(outer, "keyVariable");
    bool has_login = json_is_true(json_object_get(outer, "hasLogin")) &&
                     g_strcmp0(text_of(outer, "agent"), launch->agent->name) == 0;
    launch->key = variable != NULL ? take_key(variable) : NULL;
    if (launch->key == NULL && !has_login) {
        say("warning: %s gets no credential, since the outer Jail has none for it. Launch that with --as %s.",
            launch->agent->name, launch->agent->name);
        return true;
    }

    const json_t *account = json_object_get(outer, "account");
    if (account != NULL && (launch->account = account_from_json(account, error)) == NULL)
        return false;
    launch->login_directory = has_login ? g_strdup(ENVIRONMENT_LOGIN_PATH) : NULL;
    launch->identity = identity_new(launch->agent, launch->account, launch->settings->user, error);
    return launch->identity != NULL;
}

bool
nest_select(Launch *launch, GError **error)
{
    const Agent *agent = launch->agent;
    if (launch_has_identity(launch) &&
        (!check_account(launch, error) || !inherit_credential(launch, error)))
        return false;

    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, launch->project->repository, -1);
    g_autofree char *name = g_strdup_printf("%s-%.*s", launch->project->name, HASH_DIGITS, hash);
    g_autofree char *project = state_project_directory(
        launch->places->state_home, agent != NULL ? agent->name : AGENT_NONE, name);
    g_autofree char *directory = state_directory(project, NULL);
    launch->project_name = g_strdup(launch->settings->project_name);
    launch->state = state_new(directory);
    launch->key_files = g_ptr_array_new();

    /* What the outer Jail can write chooses no mount here either. */
    g_autofree char *root = wire_path_get(json_object_get(launch->places->outer, "root"));
    exposure_add(launch->exposure, root);
    return true;
}

static bool
refuse_gains(const Launch *launch, const json_t *status, GError **error)
{
    static const Option gains[] = {OPTION_ALLOW, OPTION_FORWARD, OPTION_PUBLISH};
    const Agent *outer =
        text_of(status, "agent") != NULL ? agent_find(text_of(status, "agent")) : NULL;
    const char *flaw = launch_is_offline(launch) && (outer == NULL || !outer->is_offline)
                           ? agent_verb(launch->agent)
                           : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(gains); i++)
        if (options_has(launch->options, gains[i]))
            flaw = options_name(gains[i]);
    if (options_has(launch->options, OPTION_NET) &&
        !g_str_equal(options_get(launch->options, OPTION_NET), "blocked"))
        flaw = "--net";
    if (flaw != NULL)
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "%s needs a Sandbox of its own, and an inner Jail has the outer one's. Give it to the outer launch.",
            flaw);
    return flaw == NULL;
}

/* Whether the outer Jail, whose @status it is, reaches more than a blocked launch would. */
static bool
exceeds_blocked(const Launch *launch, const json_t *status)
{
    const char *name = text_of(status, "agent");
    const Agent *outer = name != NULL ? agent_find(name) : NULL;
    size_t i;
    const json_t *entry;
    json_array_foreach(json_object_get(status, "hosts"), i, entry) {
        const char *host = json_string_value(entry);
        if ((launch->identity == NULL ||
             !g_ptr_array_find_with_equal_func(launch->identity->hosts, host, g_str_equal, NULL)) &&
            (outer == NULL || outer->hosts == NULL || !g_strv_contains(outer->hosts, host)))
            return true;
    }
    return text_of(status, "forward") != NULL || text_of(status, "publish") != NULL;
}

/* With nothing to keep, it can have no network at all. Otherwise it has the whole of the outer. */
static bool
choose_network(Policy *policy, const Launch *launch, const json_t *status, GError **error)
{
    const char *origin = NULL;
    NetworkMode wanted = settings_network_mode(launch->settings, &origin);
    if (launch->is_lightweight || options_has(launch->options, OPTION_NET))
        wanted = NETWORK_BLOCKED;
    else if (g_str_equal(origin, ORIGIN_BUILT_IN))
        wanted = policy->mode;

    policy->shares_network =
        wanted != NETWORK_BLOCKED || launch->identity != NULL || launch->endpoints != NULL;
    if (!policy->shares_network)
        policy->mode = NETWORK_BLOCKED;
    if (wanted >= policy->mode)
        return true;

    if (policy->mode > NETWORK_WHITELIST || exceeds_blocked(launch, status)) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "the network is the outer Jail's, which reaches more than the mode %s allows. Launch from outside, or give the outer launch that mode.",
            network_mode_name(wanted));
        return false;
    }
    say("warning: the network is the outer Jail's, so a host that you allow there is allowed here too.");
    return true;
}

static bool
check_masks(const Launch *launch, const json_t *status, GError **error)
{
    const FilesystemBlock *own = &launch->settings->project->filesystem;
    bool has_rules =
        own->name_rules->len > 0 || own->content_rules->len > 0 || own->scanner != NULL;
    if ((!has_rules || g_strcmp0(text_of(status, "root"), launch->project->root) == 0) &&
        (own->masks != SWITCH_ON || g_strcmp0(text_of(status, "secrets"), "mask") == 0))
        return true;
    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "secrets are masked by the outer Jail's rules, and this project has its own. Launch it from outside.");
    return false;
}

bool
nest_compose(Policy *policy, const Launch *launch, GError **error)
{
    json_auto_t *status = status_load(error);
    const char *mode = text_of(status, "network");
    if (status == NULL || !refuse_gains(launch, status, error) ||
        !network_mode_parse(mode != NULL ? mode : "", &policy->mode, error) ||
        !choose_network(policy, launch, status, error) || !check_masks(launch, status, error))
        return false;

    size_t i;
    const json_t *host;
    json_array_foreach(policy->shares_network ? json_object_get(status, "hosts") : NULL, i, host)
        whitelist_add(policy->hosts, json_string_value(host), NULL);

    policy->is_nested = true;
    policy_grant(policy, GRANT_READ, LAUNCH_DIR_INSIDE, NULL);
    policy_mask(policy,
                LAUNCH_DIR_INSIDE LAUNCH_DIR_PODMAN); /* it mounts all that the outer Jail sees */
    policy_set_variable(policy, POLICY_LOG_VARIABLE, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED);
    if (policy->shares_network &&
        g_file_test(LAUNCH_DIR_INSIDE LAUNCH_DIR_SSH_AGENT, G_FILE_TEST_EXISTS)) {
        policy_grant(policy, GRANT_READ, NETWORK_KNOWN_HOSTS, NULL);
        policy_set_variable(policy, "SSH_AUTH_SOCK", LAUNCH_DIR_INSIDE LAUNCH_DIR_SSH_AGENT);
    }
    network_trust_certificates(policy, launch);
    return true;
}
