#include "launcher/environment.h"

#include <string.h>
#include <unistd.h>

#include "launcher/error.h"
#include "launcher/key-command.h"
#include "launcher/packages/packages.h"
#include "launcher/routing.h"
#include "launcher/say.h"
#include "launcher/sealed/sealed.h"
#include "launcher/toolchain.h"
#include "launcher/tools/tools.h"

/* Programs put sockets below TMPDIR, and a socket's path holds 107 bytes. A Scratch with a longer
 * path than this is named through a link. */
#define SCRATCH_PATH_MAX 72
#define SHORT_SCRATCH_PATH "/run/slop/tmp"

#define VALUE_SIZE_MAX (64 << 10) /* from a command */

/* How to draw and which language to speak. */
static const char *const inherited[] = {
    "TERM",     "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "LANG",
    "LANGUAGE", "TZ",        NULL,
};

static const char *const locale_categories[] = {
    "LC_ALL",         "LC_ADDRESS",   "LC_COLLATE",  "LC_CTYPE", "LC_IDENTIFICATION",
    "LC_MEASUREMENT", "LC_MESSAGES",  "LC_MONETARY", "LC_NAME",  "LC_NUMERIC",
    "LC_PAPER",       "LC_TELEPHONE", "LC_TIME",     NULL,
};

const char *
environment_shell(const Settings *settings)
{
    const char *const shells[] = {g_getenv("SHELL"), "/bin/bash"};
    for (size_t i = 0; i < G_N_ELEMENTS(shells); i++)
        if (shells[i] != NULL && g_path_is_absolute(shells[i]) && access(shells[i], X_OK) == 0 &&
            tools_permit(settings, strrchr(shells[i], '/') + 1))
            return shells[i];
    return "/bin/sh";
}

static void
inherit(Policy *policy, const char *const *names)
{
    for (; *names != NULL; names++)
        if (g_getenv(*names) != NULL)
            policy_set_variable(policy, *names, g_getenv(*names));
}

static void
set_basics(Policy *policy, const Launch *launch)
{
    const char *user = g_getenv("USER") != NULL ? g_getenv("USER") : g_get_user_name();
    policy_set_variable(policy, "HOME", launch->places->home);
    policy_set_variable(policy, "USER", user);
    policy_set_variable(policy, "LOGNAME", user);
    policy_set_variable(policy, "SHELL", environment_shell(launch->settings));

    policy_set_variable(policy, "WORKTRUNK_WORKTREE_PATH",
                        ".git/slop-worktrees/{{ branch | sanitize }}");
    policy_set_variable(policy, "PATH", toolchain_search_path());
    policy_set_variable(policy, "PWD", policy->directory);
    policy_set_variable(policy, "SLOP_EXCHANGE_DIR", launch->state->exchange);

    bool too_long = strlen(launch->state->scratch) > SCRATCH_PATH_MAX;
    if (too_long)
        link_list_add(policy->links, SHORT_SCRATCH_PATH, launch->state->scratch);
    policy_set_variable(policy, "TMPDIR", too_long ? SHORT_SCRATCH_PATH : launch->state->scratch);
}

static void
set_for_agent(Policy *policy, const Launch *launch)
{
    const Agent *agent = launch->agent;
    if (agent->exchange_variable != NULL)
        policy_set_variable(policy, agent->exchange_variable, launch->state->exchange);
    if (agent->credential_variable != NULL)
        policy_set_variable(policy, agent->credential_variable, ENVIRONMENT_LOGIN_PATH);

    for (const char *const *variable = agent->variables; *variable != NULL; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        g_autoptr(GString) value = g_string_new(parts[1]);
        g_string_replace(value, "{state}", launch->state->directory, 1);
        policy_set_variable(policy, parts[0], value->str);
    }

    /* Left to itself, it would take a described provider's key to a built-in one. */
    const Provider *own = launch->identity != NULL ? launch->identity->provider : NULL;
    if (own != NULL && own->api.host != NULL && provider_find(own->name) == NULL) {
        g_autofree char *url = provider_url(own, own->api.variable_path);
        policy_set_variable(policy, own->api.url_variable, url);
    }

    if (policy->may_browse)
        policy_set_variable(policy, "BROWSER", POLICY_BIN_PATH "/xdg-open");
}

static bool
pass(Policy *policy, const Launch *launch, const char *option, GError **error)
{
    size_t length = strspn(option, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    if (length == 0 || g_ascii_isdigit(option[0]) ||
        (option[length] != '=' && option[length] != '\0')) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "--env takes NAME or NAME=VALUE, with letters, digits and \"_\" in the name.");
        return false;
    }

    g_autofree char *name = g_strndup(option, length);
    const char *value = option[length] == '=' ? option + length + 1 : g_getenv(name);
    g_autoptr(GPtrArray) reserved = routing_list_reserved(launch);
    bool is_reserved = routing_forbids(reserved, name, value);
    if (launch_is_offline(launch) && is_reserved) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "--env %s would give %s a credential. Leave it out.", name,
                    agent_verb(launch->agent));
        return false;
    }
    if (is_reserved) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_MISUSE,
            "--env %s would change which credential %s uses, or where it is sent. Select an Account instead.",
            name, launch->agent->name);
        return false;
    }

    if (value != NULL)
        policy_set_variable(policy, name, value);
    else
        say_debug("--env %s is not set, and stays unset", name);
    return true;
}

/* A launch without a project gets only what its agent needs; a lightweight one, only plain values.
 */
static bool
applies(const Launch *launch, const Config *layer, const VariableEntry *entry)
{
    return !launch_is_bare(launch) ||
           (layer->is_agents && (launch->is_login || entry->value != NULL));
}

/* The last entry for @name, or NULL. */
static const VariableEntry *
find_entry(const Launch *launch, const char *name)
{
    const VariableEntry *found = NULL;
    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        for (unsigned i = 0; i < (*layer)->variables->len; i++) {
            const VariableEntry *entry = (*layer)->variables->pdata[i];
            if (g_str_equal(entry->name, name) && applies(launch, *layer, entry))
                found = entry;
        }
    }
    return found;
}

static bool
is_option(const Launch *launch, const char *name)
{
    for (const char *const *option = options_get_all(launch->options, OPTION_ENV); *option != NULL;
         option++)
        if (strcspn(*option, "=") == strlen(name) && g_str_has_prefix(*option, name))
            return true;
    return false;
}

typedef bool EntryUser(Policy *policy, const Launch *launch, const VariableEntry *entry,
                       const GPtrArray *reserved, GError **error);

/* A file serves all agents and Accounts, so what would replace this one's credential is left out.
 */
static bool
use_entries(Policy *policy, const Launch *launch, EntryUser *use, GError **error)
{
    g_autoptr(GPtrArray) reserved = routing_list_reserved(launch);
    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        for (unsigned i = 0; i < (*layer)->variables->len; i++) {
            const VariableEntry *entry = (*layer)->variables->pdata[i];
            if (find_entry(launch, entry->name) == entry && !is_option(launch, entry->name) &&
                !use(policy, launch, entry, reserved, error))
                return false;
        }
    }
    return true;
}

static bool
set_plain(Policy *policy, const Launch *launch, const VariableEntry *entry,
          const GPtrArray *reserved, GError **error)
{
    Template values = launch_template(launch);
    g_autofree char *value = entry->command != NULL ? NULL
                             : entry->value != NULL ? template_fill(&values, entry->value, error)
                                                    : g_strdup(g_getenv(entry->name));
    if (value == NULL && entry->command == NULL)
        return entry->value == NULL;

    if (!routing_forbids(reserved, entry->name, value))
        policy_set_variable(policy, entry->name, value != NULL ? value : "");
    else if (entry->value != NULL || entry->command != NULL)
        say("warning: projectEnv's %s is left out: it would change which credential %s uses, or where it is sent.",
            entry->name, launch->agent->name);
    return true;
}

bool
environment_compose(Policy *policy, const Launch *launch, GError **error)
{
    inherit(policy, inherited);
    inherit(policy, locale_categories);
    set_basics(policy, launch);
    packages_set_variables(policy, launch);
    if (launch->agent != NULL)
        set_for_agent(policy, launch);
    if (!use_entries(policy, launch, set_plain, error))
        return false;
    for (const char *const *option = options_get_all(launch->options, OPTION_ENV); *option != NULL;
         option++)
        if (!pass(policy, launch, *option, error))
            return false;

    g_autofree char *path =
        g_strconcat(POLICY_BIN_PATH ":", g_environ_getenv(policy->environment, "PATH"), NULL);
    policy_set_variable(policy, "PATH", path);
    return routing_check_exported(policy, launch, error);
}

static bool
set_from_command(Policy *policy, const Launch *launch, const VariableEntry *entry,
                 const GPtrArray *reserved, GError **error)
{
    if (entry->command == NULL || routing_forbids(reserved, entry->name, NULL))
        return true;

    g_autoptr(GError) cause = NULL;
    g_autoptr(Secret) output = key_command_run(entry->command, launch->places->home,
                                               launch->exposure, VALUE_SIZE_MAX, &cause);
    if (output == NULL || strlen((const char *)output->bytes) != output->length) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "the command of projectEnv's %s gives no value: %s. Try it in your home directory.",
            entry->name, cause != NULL ? cause->message : "it prints a NUL");
        return false;
    }

    size_t length = output->length;
    while (length > 0 && (output->bytes[length - 1] == '\n' || output->bytes[length - 1] == '\r'))
        length--;
    size_t start = strlen(entry->name) + 1;
    Secret *pair = secret_new(start + length);
    g_snprintf((char *)pair->bytes, start + 1, "%s=", entry->name);
    memcpy(pair->bytes + start, output->bytes, length);
    g_ptr_array_add(policy->more_secrets, pair);
    policy->environment = g_environ_unsetenv(policy->environment, entry->name);
    return sealed_check_variable(policy, launch, (const char *)pair->bytes, error);
}

bool
environment_run_commands(Policy *policy, const Launch *launch, GError **error)
{
    return use_entries(policy, launch, set_from_command, error);
}

const char *
environment_hidden_source(const Launch *launch, const char *name)
{
    const VariableEntry *entry = find_entry(launch, name);
    if (is_option(launch, name))
        return "--env";
    return entry == NULL            ? NULL
           : entry->command != NULL ? "a command"
           : entry->value != NULL   ? "projectEnv"
                                    : "passEnv";
}
