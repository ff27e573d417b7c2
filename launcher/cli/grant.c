/* slop grant. */
#include "launcher/cli/verbs.h"

#include "launcher/cli/running.h"
#include "launcher/config/ports.h"
#include "launcher/host/progress.h"
#include "launcher/run/grants.h"

static const Option grantable[] = {OPTION_RO, OPTION_RW, OPTION_FORWARD, OPTION_PUBLISH};

/* The options, as a launcher takes them. The caller owns them. */
static GString *
read_options(const Call *call, GError **error)
{
    g_autoptr(GString) asked = g_string_new(NULL);
    g_autofree char *spelled = g_get_current_dir();
    g_autofree char *cwd = path_real(spelled);
    for (size_t i = 0; i < G_N_ELEMENTS(grantable); i++) {
        bool is_path = grantable[i] == OPTION_RO || grantable[i] == OPTION_RW;
        g_autoptr(GArray) ports = g_array_new(FALSE, FALSE, sizeof(PortPair));
        for (const char *const *value = options_get_all(call->options, grantable[i]);
             *value != NULL; value++) {
            g_autofree char *path = is_path ? g_canonicalize_filename(*value, cwd) : NULL;
            if (!is_path && !ports_add_text(ports, *value, error))
                return NULL;
            conf_add(asked, options_name(grantable[i]), is_path ? path : *value);
        }
    }
    if (asked->len > 0)
        return g_steal_pointer(&asked);
    call_misuse(error, "slop grant takes --ro, --rw, --forward or --publish. See: slop --help");
    return NULL;
}

static bool
choose_named(const char *named, char **all, GPtrArray *chosen, GError **error)
{
    gint64 pid = 0;
    if (!g_ascii_string_to_signed(named, 10, 1, G_MAXINT, &pid, NULL))
        return fail_as(ERROR_MISUSE, error, "--launch takes a PID from: slop ps");
    for (; *all != NULL; all++)
        if (running_pid(*all) == pid)
            g_ptr_array_add(chosen, *all);
    return chosen->len > 0 ||
           fail_with(error, "no running launch has the PID %s. See: slop ps", named);
}

/* A launch with no Account counts as under one of its own. */
static bool
choose_here(const Call *call, char **all, GPtrArray *chosen, GError **error)
{
    g_autoptr(Project) project = call_project(call, error);
    if (project == NULL)
        return false;

    g_autoptr(GString) choices = g_string_new(NULL);
    g_autoptr(GHashTable) accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *all != NULL; all++) {
        g_autoptr(GError) silence = NULL;
        g_autoptr(GString) facts = running_ask(*all, ASK_DESCRIBE, NULL, &silence);
        if (facts == NULL && silence->code != ERROR_STALE)
            say("warning: %s", silence->message);
        if (facts == NULL || g_strcmp0(conf_get(facts, TELL_PROJECT), project->root) != 0)
            continue;
        const char *account = conf_get(facts, TELL_ACCOUNT);
        account = account != NULL ? account : "no Account";
        g_hash_table_add(accounts, g_strdup(account));
        g_string_append_printf(choices, "%s--launch %d (%s)", chosen->len > 0 ? ", " : "",
                               running_pid(*all), account);
        g_ptr_array_add(chosen, *all);
    }

    if (chosen->len == 0)
        return fail_with(
            error,
            "no launch is running in %s. Give these options to the next one, or name another with --launch; see: slop ps",
            project->root);
    if (g_hash_table_size(accounts) > 1)
        return fail_with(error,
                         "this project's launches are under several Accounts. Choose one: %s.",
                         choices->str);
    if (chosen->len > 1 && options_has(call->options, OPTION_PUBLISH))
        return fail_with(error, "a port of yours can lead to only one launch. Choose one: %s.",
                         choices->str);
    return true;
}

static bool
try_all(const GPtrArray *launches, const GString *asked, GError **error)
{
    for (unsigned i = 0; i < launches->len; i++) {
        progress_start("checking the grant, and looking for secrets");
        g_autoptr(GString) reply = running_ask(launches->pdata[i], ASK_TRY, asked, error);
        progress_end();
        if (reply == NULL)
            return false;
    }
    return true;
}

/* After the trial, only a change on the machine makes it fail. */
static bool
grant_to(const char *launch_dir, const GString *asked, GError **error)
{
    g_autoptr(GError) cause = NULL;
    progress_start("granting");
    g_autoptr(GString) reply = running_ask(launch_dir, ASK_GRANT, asked, &cause);
    progress_end();
    if (reply == NULL)
        return fail_with(error,
                         "%s It keeps what it was given before that; slop status shows it there.",
                         cause->message);

    say("Launch %d has it, until it ends.", running_pid(launch_dir));
    for (const char *note = NULL; (note = conf_next(reply, TELL_NOTE, note)) != NULL;)
        say("%s", note);
    return true;
}

static int
verb_grant(const Call *call, GError **error)
{
    const char *named = options_get(call->options, OPTION_LAUNCH);
    g_autoptr(GString) asked = read_options(call, error);
    g_auto(GStrv) all = asked != NULL ? running_list(call, error) : NULL;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    if (all == NULL ||
        !(named != NULL ? choose_named(named, all, chosen, error)
                        : choose_here(call, all, chosen, error)) ||
        !try_all(chosen, asked, error))
        return -1;

    for (unsigned i = 0; i < chosen->len; i++)
        if (!grant_to(chosen->pdata[i], asked, error))
            return -1;
    return 0;
}

const Verb grant_verbs[] = {
    {"grant", NULL, verb_grant, OPERANDS_NONE,
     TAKES(RO) | TAKES(RW) | TAKES(FORWARD) | TAKES(PUBLISH) | TAKES(LAUNCH),
     "[--ro PATH] [--rw PATH] [--forward PORT] [--publish PORT] [--launch PID]",
     "Gives this project's running launches a mount or a port, until they end. Each option is "
     "checked as for a launch. `--launch` names one launch, of any project; it is needed if they "
     "are under several Accounts.",
     "  slop grant [--ro PATH] [--rw PATH] [--forward PORT] [--publish PORT] [--launch PID]\n"
     "                                      Give that to this project's running launches\n"},
    {0},
};
