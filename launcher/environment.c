#include "launcher/environment.h"

#include <string.h>
#include <unistd.h>

#include "launcher/error.h"
#include "launcher/say.h"
#include "launcher/toolchain.h"

/* Programs put sockets below TMPDIR, and a socket's path holds 107 bytes. A Scratch with a longer
 * path than this is named through a link. */
#define SCRATCH_PATH_MAX 72
#define SHORT_SCRATCH_PATH "/run/slop/tmp"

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
environment_shell(void)
{
    const char *shell = g_getenv("SHELL");
    if (shell != NULL && g_path_is_absolute(shell) && access(shell, X_OK) == 0)
        return shell;
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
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
    policy_set_variable(policy, "SHELL", environment_shell());
    policy_set_variable(policy, "PATH", toolchain_search_path());
    policy_set_variable(policy, "PWD", launch->cwd);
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
    policy_set_variable(policy, agent->exchange_variable, launch->state->exchange);
    if (agent->credential_variable != NULL)
        policy_set_variable(policy, agent->credential_variable, ENVIRONMENT_LOGIN_PATH);

    for (const char *const *variable = agent->variables; *variable != NULL; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        g_autoptr(GString) value = g_string_new(parts[1]);
        g_string_replace(value, "{state}", launch->state->directory, 1);
        policy_set_variable(policy, parts[0], value->str);
    }

    if (policy->may_browse) {
        g_autofree char *path =
            g_strconcat(POLICY_BROWSER_DIRECTORY ":", toolchain_search_path(), NULL);
        policy_set_variable(policy, "PATH", path);
        policy_set_variable(policy, "BROWSER", POLICY_BROWSER_DIRECTORY "/xdg-open");
    }
}

static bool
is_reserved(const Launch *launch, const char *name)
{
    const Agent *agent = launch->agent;
    return agent != NULL &&
           (g_str_equal(name, agent->own.variable) ||
            g_strcmp0(name, agent->credential_variable) == 0 ||
            (launch->identity != NULL && g_strcmp0(name, launch->identity->key_variable) == 0) ||
            ((launch->account != NULL || agent->is_offline) &&
             g_strv_contains(agent->identity_variables, name)));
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
    if (launch_is_offline(launch) && is_reserved(launch, name)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "--env %s would give %s a credential. Leave it out.", name,
                    agent_verb(launch->agent));
        return false;
    }
    if (is_reserved(launch, name)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "--env %s would change which credential %s uses. Select an Account instead.",
                    name, launch->agent->name);
        return false;
    }

    const char *value = option[length] == '=' ? option + length + 1 : g_getenv(name);
    if (value != NULL)
        policy_set_variable(policy, name, value);
    else
        say_debug("--env %s is not set, and stays unset", name);
    return true;
}

bool
environment_compose(Policy *policy, const Launch *launch, GError **error)
{
    inherit(policy, inherited);
    inherit(policy, locale_categories);
    set_basics(policy, launch);
    if (launch->agent != NULL)
        set_for_agent(policy, launch);

    for (const char *const *option = options_get_all(launch->options, OPTION_ENV); *option != NULL;
         option++)
        if (!pass(policy, launch, *option, error))
            return false;
    return true;
}

bool
environment_was_passed(const Launch *launch, const char *name)
{
    for (const char *const *option = options_get_all(launch->options, OPTION_ENV); *option != NULL;
         option++)
        if (strcspn(*option, "=") == strlen(name) && g_str_has_prefix(*option, name))
            return true;
    return false;
}
