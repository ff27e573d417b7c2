/* slop accounts logout | restore | import. */
#include "launcher/cli/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/live.h"
#include "launcher/agents/agent.h"
#include "launcher/host/exposure.h"
#include "launcher/session/owner.h"
#include "launcher/session/unlock.h"

#define READ_SECONDS 5
#define IMPORT_TRIES 3

/* The agent called @name: built in, launched before, or defined here. */
static const Agent *
find_agent(const Call *call, const char *name, GError **error)
{
    const Agent *built_in = agent_find(name);
    if (built_in != NULL && !built_in->yields_to_entry)
        return built_in;
    if (agent_is_recorded(name, call->places->state))
        return agent_define(name);

    g_autoptr(Settings) settings =
        settings_load_here(call->places, call->options, call->trust, error);
    return settings != NULL ? settings_find_agent(settings, name, error) : NULL;
}

/* A NULL @only is every agent. */
static bool
chosen_agent(const Call *call, const Agent **only, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    *only = as != NULL ? agent_require_logins(find_agent(call, as, error), error) : NULL;
    return as == NULL || *only != NULL;
}

static int
verb_accounts_logout(const Call *call, GError **error)
{
    const Agent *only;
    const char *name = call_account(call, error);
    if (name == NULL || !chosen_agent(call, &only, error))
        return -1;

    g_auto(GStrv) names = agent_list_stateful(call->places->state);
    for (char **agent = names; *agent != NULL; agent++) {
        if (only != NULL ? !g_str_equal(*agent, only->name) : g_str_equal(*agent, AGENT_NONE))
            continue;
        g_autoptr(Message) reply = unlock_and_ask_json(
            call->places, json_pack("{ss ss ss}", "op", "logout", "name", name, "agent", *agent),
            UNLOCK_ASKING, error);
        if (reply == NULL)
            return -1;
    }
    say("Logged Account %s out of %s. The provider was not told, and MCP logins are kept.", name,
        only != NULL ? only->name : "every agent");
    return 0;
}

static void
list_generations(const Call *call, json_t *generations, const Agent *only)
{
    static const Column columns[] = {{"GENERATION", "generation"},
                                     {"AGENT", "agent"},
                                     {"STATE", "state"},
                                     {"TIME", "time"},
                                     {0}};

    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < json_array_size(generations); i++) {
        json_t *row = json_array_get(generations, i);
        say_as_time(row, "time");
        if (only == NULL || g_strcmp0(wire_text(row, "agent"), only->name) == 0)
            json_array_append(rows, row);
    }
    call_list(call, rows, columns);
}

/* The one agent that has generations. */
static const char *
sole_agent(const json_t *generations, GError **error)
{
    const char *sole = NULL;
    for (size_t i = 0; i < json_array_size(generations); i++) {
        const char *agent = wire_text(json_array_get(generations, i), "agent");
        if (sole != NULL && g_strcmp0(sole, agent) != 0) {
            call_misuse(error, "this Account has logins for several agents. Name one with --as.");
            return NULL;
        }
        sole = agent;
    }
    return sole != NULL ? sole : agents[0]->name;
}

static int
verb_accounts_restore(const Call *call, GError **error)
{
    const Agent *only;
    gint64 number = 0;
    const char *wanted = options_get(call->options, OPTION_GENERATION);
    const char *name = call_account(call, error);
    if (name == NULL || !chosen_agent(call, &only, error))
        return -1;
    if (wanted != NULL && !g_ascii_string_to_signed(wanted, 10, 1, G_MAXINT64, &number, NULL))
        return call_misuse(error, "--generation takes a number from --list.");

    g_autoptr(Message) known =
        call_broker(call, error, "{ss ss}", "op", "generations", "name", name);
    if (known == NULL)
        return -1;
    json_t *generations = json_object_get(known->body, "generations");
    if (options_has(call->options, OPTION_LIST) || options_has(call->options, OPTION_JSON)) {
        list_generations(call, generations, only);
        return 0;
    }

    const char *agent = only != NULL ? only->name : sole_agent(generations, error);
    if (agent == NULL)
        return -1;
    json_t *request = json_pack("{ss ss ss sI}", "op", "restore", "name", name, "agent", agent,
                                "generation", (json_int_t)number);
    g_autoptr(Message) reply = unlock_and_ask_json(call->places, request, UNLOCK_ASKING, error);
    if (reply == NULL)
        return -1;
    say("Restored generation %" JSON_INTEGER_FORMAT " of the %s login of Account %s.",
        wire_number(reply->body, "generation"), agent, name);
    return 0;
}

static Secret *
read_source(const char *real, GError **error)
{
    struct stat status;
    g_autofd int fd = path_open_real(real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail_null(error, "%s. Name the file with --from.",
                         fd < 0 ? g_strerror(errno) : "it is not a plain file");
    return secret_read(fd, LOGIN_SIZE_MAX, READ_SECONDS, false, error);
}

/* @shown is the broker's reply to "show", or NULL. */
static bool
is_logged_in(const Message *shown, const Agent *agent)
{
    const json_t *accounts = shown != NULL ? json_object_get(shown->body, "accounts") : NULL;
    const json_t *logins = json_object_get(json_array_get(accounts, 0), "logins");
    for (size_t i = 0; i < json_array_size(logins); i++)
        if (g_strcmp0(json_string_value(json_array_get(logins, i)), agent->name) == 0)
            return true;
    return false;
}

static bool
confirm_import(const Call *call, const char *name, const Agent *agent, const char *path,
               bool replaces, GError **error)
{
    say("This moves %s into Account %s%s. %s will be logged out there, since two copies of a login end each other.",
        path, name, replaces ? ", in place of the login that it has" : "", agent->name);
    if (options_has(call->options, OPTION_YES) || (say_can_ask() && say_confirm("Go ahead?")))
        return true;
    return fail_with(error, "nothing was imported. To go ahead, add --yes.");
}

/* The broker answers once its copy is on the disk. An agent may have refreshed the source since. */
static bool
move_in(const Call *call, const char *name, const Agent *agent, const char *real, bool is_new,
        GError **error)
{
    g_autoptr(Message) request =
        message_new(json_pack("{ss ss ss}", "op", "import", "name", name, "agent", agent->name));
    if (is_new)
        json_object_set_new(request->body, "declared",
                            json_pack("[{ss ss}]", "name", name, "type", "oauth"));

    for (int tries = 0; tries <= IMPORT_TRIES; tries++) {
        g_autoptr(Secret) login = read_source(real, error);
        if (login == NULL)
            return false;
        if (request->secret != NULL && secret_equal(login, request->secret))
            return true;

        secret_free(request->secret);
        request->secret = g_steal_pointer(&login);
        g_autoptr(Message) reply = unlock_and_ask(call->places, request, UNLOCK_ASKING, error);
        if (reply == NULL)
            return false;
    }
    return fail_with(error, "it keeps changing. Quit %s first.", agent->name);
}

/* The file with the owner's address lies beside the login at @real, or one folder up. */
static void
label_import(const Call *call, const char *name, const Agent *agent, const char *real)
{
    for (const char *const *up = LIST("..", "../.."); agent->owner_file != NULL && *up != NULL;
         up++) {
        g_autofree char *spelled = g_build_filename(real, *up, agent->owner_file, NULL);
        g_autofree char *path = g_canonicalize_filename(spelled, NULL);
        json_decref(owner_label(call->places, name, agent, path, true));
    }
}

static bool
import_file(const Call *call, const char *name, const Agent *agent, const char *path,
            GError **error)
{
    g_autoptr(Exposure) exposure = agent_exposure_new(call->places, NULL);
    g_autoptr(Trace) trace = path_trace(path);
    if (exposure_covers_links(exposure, trace))
        return fail_with(
            error, "%s is a link that a Jail could have made. Name the real file with --from.",
            path);

    g_autoptr(Message) shown = call_broker(call, NULL, "{ss ss}", "op", "show", "name", name);
    if (trace->exists &&
        !confirm_import(call, name, agent, path, is_logged_in(shown, agent), error))
        return false;
    if (!move_in(call, name, agent, trace->real, shown == NULL, error)) {
        g_prefix_error(error, "cannot import %s: ", path);
        return false;
    }
    if (unlink(trace->real) < 0)
        return fail_with(
            error,
            "the login is in the vault, but %s cannot be removed: %m. Remove it before "
            "either is used.",
            trace->real);
    label_import(call, name, agent, trace->real);
    say("Imported the %s login of Account %s.", agent->name, name);
    return true;
}

/* Where nix-slop-dev keeps an Account's login, or all of them if @name is NULL. */
static char *
legacy_path(const Places *places, const char *name)
{
    return g_build_filename(places->state_home, agents[0]->name, "accounts", name,
                            agents[0]->credential_file, NULL);
}

static char *
usual_source(const Places *places, const char *name, const Agent *agent)
{
    g_autofree char *legacy = legacy_path(places, name);
    if (agent == agents[0] && access(legacy, F_OK) == 0)
        return g_steal_pointer(&legacy);

    const char *moved = g_getenv(agent->own.variable);
    if (moved != NULL && g_path_is_absolute(moved))
        return g_build_filename(moved, agent->own.file, NULL);
    return g_build_filename(places->home, agent->own.directory, agent->own.file, NULL);
}

static bool
import_all_legacy(const Call *call, GError **error)
{
    g_autofree char *folder = legacy_path(call->places, NULL);
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    bool any = false;

    for (const char *name; directory != NULL && (name = g_dir_read_name(directory)) != NULL;) {
        g_autofree char *path = legacy_path(call->places, name);
        if (!account_check_name(name, NULL) || access(path, F_OK) < 0)
            continue;
        if (!import_file(call, name, agents[0], path, error))
            return false;
        any = true;
    }
    return any ||
           fail_with(error,
                     "%s holds no login of nix-slop-dev's. For an agent's own, run: slop accounts "
                     "import NAME [--as AGENT]",
                     folder);
}

static int
verb_accounts_import(const Call *call, GError **error)
{
    const Agent *agent;
    const char *from = options_get(call->options, OPTION_FROM);
    if (!chosen_agent(call, &agent, error))
        return -1;
    if (call->words[0] == NULL && agent == NULL && from == NULL)
        return import_all_legacy(call, error) ? 0 : -1;

    const char *name = call_account(call, error);
    if (name == NULL)
        return -1;
    if (agent == NULL && from != NULL && g_str_has_suffix(from, "auth.json"))
        return call_misuse(error, "say whose login that is, with --as AGENT.");
    if (agent == NULL)
        agent = agents[0];
    if (agent->is_defined && from == NULL)
        return call_misuse(error, "name the login of %s with --from FILE.", agent->name);
    if (!agent_record(agent, call->places->state, error))
        return -1;

    g_autofree char *path = from != NULL ? g_canonicalize_filename(from, NULL)
                                         : usual_source(call->places, name, agent);
    g_autofree char *within = g_build_filename(path, agent->credential_file, NULL);
    const char *file = g_file_test(path, G_FILE_TEST_IS_DIR) ? within : path;
    return import_file(call, name, agent, file, error) ? 0 : -1;
}

const Verb stored_login_verbs[] = {
    {"accounts", "logout", verb_accounts_logout, OPERANDS_ACCOUNT, TAKES(AS), "NAME [--as AGENT]",
     "Logs out every agent, or one, without telling the provider. MCP logins are kept."},
    {"accounts", "restore", verb_accounts_restore, OPERANDS_ACCOUNT,
     TAKES(AS) | TAKES(GENERATION) | TAKES(LIST) | TAKES(JSON),
     "NAME [--as AGENT] [--list | --generation N]",
     "Brings back an earlier login. The last 8 are kept."},
    {"accounts", "import", verb_accounts_import, OPERANDS_ACCOUNT_OR_NONE,
     TAKES(AS) | TAKES(FROM) | TAKES(YES), "[NAME] [--as AGENT] [--from FILE] [--yes]",
     "Moves an agent's existing login into the vault; without a name, all of nix-slop-dev's. "
     "Without a terminal it needs `--yes`.",
     "  slop accounts import [NAME] [--as AGENT] [--from FILE] [--yes]\n"
     "  slop accounts restore NAME [--as AGENT] [--list | --generation N]\n"},
    {0},
};
