#include "launcher/policy/environment.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/toolchain.h"
#include "launcher/policy/exported.h"
#include "launcher/policy/packages/packages.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/tools/tools.h"

/* Programs put sockets below TMPDIR, and a socket's path holds 107 bytes. A Scratch with a longer
 * path than this is named through a link. */
#define SCRATCH_PATH_MAX 72
#define SHORT_SCRATCH_PATH "/run/slop/tmp"

#define PAIR_SIZE_MAX (128 << 10) /* the kernel's, for NAME=VALUE */

/* How to draw and which language to speak. */
static const char *const presentation[] = {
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
set_basics(Policy *policy, const Request *request, const Session *session)
{
    const char *user = g_getenv("USER") != NULL ? g_getenv("USER") : g_get_user_name();
    policy_set_variable(policy, "HOME", request->places->home);
    policy_set_variable(policy, "USER", user);
    policy_set_variable(policy, "LOGNAME", user);
    policy_set_variable(policy, "SHELL", environment_shell(request->settings));

    policy_set_variable(policy, "WORKTRUNK_WORKTREE_PATH",
                        ".git/slop-worktrees/{{ branch | sanitize }}");
    /* Other users have no ids here, and fakeroot overlooks only a lack of permission. */
    policy_set_variable(policy, "FAKEROOTDONTTRYCHOWN", "1");
    policy_set_variable(policy, "PATH", toolchain_search_path());
    policy_set_variable(policy, "PWD", policy->directory);
    policy_set_variable(policy, "SLOP_EXCHANGE_DIR", session->state->exchange);

    bool too_long = strlen(session->state->scratch) > SCRATCH_PATH_MAX;
    if (too_long)
        link_list_add(policy->links, SHORT_SCRATCH_PATH, session->state->scratch);
    policy_set_variable(policy, "TMPDIR", too_long ? SHORT_SCRATCH_PATH : session->state->scratch);
}

static void
set_pairs(Policy *policy, const Session *session, const char *const *pairs)
{
    for (; *pairs != NULL; pairs++) {
        g_auto(GStrv) parts = g_strsplit(*pairs, "=", 2);
        g_autoptr(GString) value = g_string_new(parts[1]);
        g_string_replace(value, "{state}", session->state->directory, 1);
        policy_set_variable(policy, parts[0], value->str);
    }
}

static void
set_for_agent(Policy *policy, const Request *request, const Session *session)
{
    const Agent *agent = request->agent;
    if (agent->exchange_variable != NULL)
        policy_set_variable(policy, agent->exchange_variable, session->state->exchange);
    if (agent->credential_variable != NULL)
        policy_set_variable(policy, agent->credential_variable, SESSION_LOGIN_PATH);

    set_pairs(policy, session, agent->variables);
    if (session->identity != NULL)
        set_pairs(policy, session, (const char *const *)session->identity->variables->pdata);

    /* Left to itself, it would take a described provider's key to a built-in one. */
    const Provider *own = session->identity != NULL ? session->identity->provider : NULL;
    if (own != NULL && own->api.host != NULL && own->is_described) {
        g_autofree char *url = provider_url(own, own->api.variable_path);
        policy_set_variable(policy, own->api.url_variable, url);
    }

    if (policy->may_browse)
        policy_set_variable(policy, "BROWSER", POLICY_BIN_PATH "/xdg-open");
}

/* The value of each name in @pairs, which must outlive it. */
static GHashTable *
index_new(char *const *pairs)
{
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *pairs != NULL; pairs++)
        if (strchr(*pairs, '=') != NULL)
            g_hash_table_insert(values, variable_name(*pairs), strchr(*pairs, '=') + 1);
    return values;
}

/* What the user has asked for. There may be many thousands, so they reach the Policy in one pass.
 */
typedef struct {
    GPtrArray *pairs;     /* NAME=VALUE, or NAME to unset it; the last for a name counts */
    GPtrArray *reserved;  /* see routing.h */
    GHashTable *exported; /* an index */
} Changes;

static void
changes_add(Changes *changes, const char *name, const char *value)
{
    g_ptr_array_add(changes->pairs, g_strjoin("=", name, value, NULL));
}

static void
changes_apply(const Changes *changes, Policy *policy)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_auto(GStrv) before = policy->environment;
    for (char **pair = before; *pair != NULL; pair++)
        g_ptr_array_add(all, *pair);
    g_ptr_array_extend(all, changes->pairs, NULL, NULL);

    g_autoptr(GHashTable) last = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < all->len; i++)
        g_hash_table_insert(last, variable_name(all->pdata[i]), all->pdata[i]);

    g_autoptr(GStrvBuilder) after = g_strv_builder_new();
    for (unsigned i = 0; i < all->len; i++) {
        g_autofree char *name = variable_name(all->pdata[i]);
        if (g_hash_table_lookup(last, name) == all->pdata[i] && strchr(all->pdata[i], '=') != NULL)
            g_strv_builder_add(after, all->pdata[i]);
    }
    policy->environment = g_strv_builder_end(after);
}

static bool
pass(Changes *changes, const Request *request, const char *option, GError **error)
{
    size_t length = strspn(option, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    if (length == 0 || g_ascii_isdigit(option[0]) ||
        (option[length] != '=' && option[length] != '\0'))
        return fail_as(
            ERROR_MISUSE, error,
            "--env takes NAME or NAME=VALUE, with letters, digits and \"_\" in the name.");

    g_autofree char *name = g_strndup(option, length);
    const char *value =
        option[length] == '=' ? option + length + 1 : g_hash_table_lookup(changes->exported, name);
    bool is_reserved = routing_forbids(changes->reserved, name, value);
    if (request_is_offline(request) && is_reserved)
        return fail_as(ERROR_MISUSE, error, "--env %s would give %s a credential. Leave it out.",
                       name, agent_verb(request->agent));
    if (is_reserved)
        return fail_as(
            ERROR_MISUSE, error,
            "--env %s would change which credential %s uses, or where it is sent. Select an Account instead.",
            name, agent_verb(request->agent));

    if (value != NULL)
        changes_add(changes, name, value);
    return true;
}

/* A launch without a project gets only what its agent needs; a lightweight one, only plain values.
 */
static bool
applies(const Request *request, const Config *layer, const VariableEntry *entry)
{
    return !request_is_bare(request) ||
           (layer->is_agents && (request->is_login || entry->value != NULL));
}

/* For each name the last entry that applies, or NULL if --env has it. */
static GHashTable *
find_entries(const Request *request)
{
    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    SETTING_EACH(request->settings, variables, item) {
        const VariableEntry *entry = item.value;
        if (applies(request, item.layer, entry))
            g_hash_table_insert(found, g_strdup(entry->name), (void *)entry);
    }
    for (const char *const *option = options_get_all(request->options, OPTION_ENV); *option != NULL;
         option++)
        g_hash_table_insert(found, variable_name(*option), NULL);
    return found;
}

GHashTable *
environment_list_sources(const Request *request)
{
    GHashTable *sources = find_entries(request);
    GHashTableIter iter;
    void *found;
    for (g_hash_table_iter_init(&iter, sources); g_hash_table_iter_next(&iter, NULL, &found);) {
        const VariableEntry *entry = found;
        const char *source = entry == NULL            ? "--env"
                             : entry->command != NULL ? "a command"
                             : entry->value != NULL   ? "projectEnv"
                                                      : "passEnv";
        g_hash_table_iter_replace(&iter, (void *)source);
    }
    return sources;
}

/* The entries that count, in the order of the layers. */
static GPtrArray *
list_entries(const Request *request)
{
    GPtrArray *entries = g_ptr_array_new();
    g_autoptr(GHashTable) found = find_entries(request);
    SETTING_EACH(request->settings, variables, item) {
        const VariableEntry *entry = item.value;
        if (g_hash_table_lookup(found, entry->name) == entry)
            g_ptr_array_add(entries, (void *)entry);
    }
    return entries;
}

/* A file serves all agents and Accounts, so what would replace this one's credential is left out.
 */
static bool
set_entry(Policy *policy, const Request *request, const Session *session,
          const VariableEntry *entry, Changes *changes, GError **error)
{
    Template values = session_template(request, session);
    g_autofree char *value = entry->command != NULL ? NULL
                             : entry->value != NULL
                                 ? template_fill(&values, entry->value, error)
                                 : g_strdup(g_hash_table_lookup(changes->exported, entry->name));
    if (value == NULL && entry->command == NULL)
        return entry->value == NULL;

    if (!routing_forbids(changes->reserved, entry->name, value))
        changes_add(changes, entry->name, value != NULL ? value : "");
    else if (entry->value != NULL || entry->command != NULL)
        policy_warn(
            policy,
            "projectEnv's %s is left out: it would change which credential %s uses, or where it is sent.",
            entry->name, agent_verb(request->agent));
    return true;
}

/* The kernel would only say that the arguments are too long. */
static bool
check_size(const Policy *policy, GError **error)
{
    size_t room = (size_t)sysconf(_SC_ARG_MAX);
    size_t used = 0;
    for (char **pair = policy->environment; *pair != NULL; pair++) {
        used += strlen(*pair) + 1 + sizeof *pair;
        if (strlen(*pair) < PAIR_SIZE_MAX && used <= room)
            continue;
        g_autofree char *name = variable_name(*pair);
        return fail_with(
            error,
            "there is no room for the variable %.100s: the kernel takes %d KiB for one, and %zu KiB for all. Shorten projectEnv.",
            name, PAIR_SIZE_MAX >> 10, room >> 10);
    }
    return true;
}

bool
environment_compose(Policy *policy, const Request *request, const Session *session,
                    Mirrors *mirrors, GError **error)
{
    inherit(policy, presentation);
    inherit(policy, locale_categories);
    exported_copy(policy, request);
    set_basics(policy, request, session);
    packages_set_variables(policy, request, mirrors);
    if (request->agent != NULL)
        set_for_agent(policy, request, session);

    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) reserved = routing_list_reserved(request, session);
    g_autoptr(GHashTable) exported = index_new(environ);
    Changes changes = {pairs, reserved, exported};
    g_autoptr(GPtrArray) entries = list_entries(request);
    for (unsigned i = 0; i < entries->len; i++)
        if (!set_entry(policy, request, session, entries->pdata[i], &changes, error))
            return false;
    for (const char *const *option = options_get_all(request->options, OPTION_ENV); *option != NULL;
         option++)
        if (!pass(&changes, request, *option, error))
            return false;
    changes_apply(&changes, policy);

    g_autofree char *path =
        g_strconcat(POLICY_BIN_PATH ":", g_environ_getenv(policy->environment, "PATH"), NULL);
    policy_set_variable(policy, "PATH", path);
    return check_size(policy, error) && routing_check_exported(policy, request, session, error);
}

GPtrArray *
environment_list_commands(const Request *request, const Session *session)
{
    g_autoptr(GPtrArray) reserved = NULL;
    GPtrArray *entries = list_entries(request);
    for (unsigned i = entries->len; i-- > 0;) {
        const VariableEntry *entry = entries->pdata[i];
        if (entry->command != NULL && reserved == NULL)
            reserved = routing_list_reserved(request, session);
        if (entry->command == NULL || routing_forbids(reserved, entry->name, NULL))
            g_ptr_array_remove_index(entries, i);
    }
    return entries;
}

static int
compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

GPtrArray *
environment_list_left_out(const Policy *policy)
{
    static const char *const shells_own[] = {"_", "OLDPWD", "SHLVL", NULL};
    g_autoptr(GHashTable) inside = index_new(policy->environment);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (char **pair = environ; *pair != NULL; pair++) {
        g_autofree char *name = variable_name(*pair);
        if (strchr(*pair, '=') != NULL && !g_hash_table_contains(inside, name) &&
            !g_strv_contains(shells_own, name))
            g_ptr_array_add(names, g_utf8_make_valid(name, -1));
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}
