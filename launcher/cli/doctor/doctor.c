/* slop doctor, also spelled slop setup-linux. */
#include "launcher/cli/verbs.h"

#include "launcher/cli/doctor/checks.h"
#include "launcher/config/config.h"

static const char *const health_names[] = {
    [HEALTH_OK] = "ok",
    [HEALTH_UNKNOWN] = "unknown",
    [HEALTH_ADVICE] = "advice",
    [HEALTH_FAILED] = "failed",
};

static json_t *
row_new(const Finding *finding)
{
    const Remedy *remedy = finding->remedy;
    json_t *commands = json_array();
    for (unsigned i = 0; remedy != NULL && i < remedy->commands->len; i++) {
        g_autofree char *spelled = remedy_spell(remedy->commands->pdata[i]);
        json_array_append_new(commands, wire_text_new(spelled));
    }
    return json_pack("{ss ss so so so}", "check", finding->check, "status",
                     health_names[finding->health], "detail", wire_text_new(finding->detail),
                     "advice", wire_text_new(remedy != NULL ? remedy->advice : NULL), "commands",
                     commands);
}

static void
print_remedy(const Finding *finding)
{
    say_result("%s", "");
    say_result("%s:", finding->check);
    for (unsigned i = 0; i < finding->remedy->commands->len; i++) {
        g_autofree char *spelled = remedy_spell(finding->remedy->commands->pdata[i]);
        say_result("  %s", spelled);
    }
    if (finding->remedy->advice != NULL)
        say_result("  %s", finding->remedy->advice);
}

/* Returns the exit status. */
static int
report(const Call *call, const GPtrArray *findings)
{
    static const Column columns[] = {
        {"CHECK", "check"}, {"STATUS", "status"}, {"DETAIL", "detail"}, {0}};

    g_autoptr(json_t) rows = json_array();
    for (unsigned i = 0; i < findings->len; i++)
        json_array_append_new(rows, row_new(findings->pdata[i]));
    call_list(call, rows, columns);

    bool failed = false;
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        failed |= finding->health == HEALTH_FAILED;
        if (finding->remedy != NULL && !options_has(call->options, OPTION_JSON))
            print_remedy(finding);
    }
    return failed;
}

/* Shows and returns the commands that are not in @seen, which gains them. They stay @findings'. */
static GPtrArray *
propose(const GPtrArray *findings, GHashTable *seen)
{
    GPtrArray *commands = g_ptr_array_new();
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        for (unsigned j = 0; finding->remedy != NULL && j < finding->remedy->commands->len; j++) {
            RootCommand *command = finding->remedy->commands->pdata[j];
            g_autofree char *spelled = remedy_spell(command);
            if (!g_hash_table_add(seen, g_strdup(spelled)))
                continue;
            if (commands->len == 0)
                say("This will run:");
            say("  %s", spelled);
            g_ptr_array_add(commands, command);
        }
    }
    return commands;
}

static bool
apply(const Call *call, const GPtrArray *commands, Exposure *exposure, GError **error)
{
    if (!options_has(call->options, OPTION_YES) && !(say_can_ask() && say_confirm("Go ahead?")))
        return fail_with(error, "%s",
                         say_can_ask() ? "those commands were not run."
                                       : "there is no terminal to ask on. Pass --yes to run them.");
    for (unsigned i = 0; i < commands->len; i++) {
        if (remedy_run(commands->pdata[i], exposure, error))
            continue;
        g_autofree char *spelled = remedy_spell(commands->pdata[i]);
        g_prefix_error(
            error, "`%s` failed, so it and the rest are left for you to run as root: ", spelled);
        return false;
    }
    return true;
}

/* One fix may bring the next problem to light. No command runs twice, so this ends. */
static GPtrArray *
check_and_fix(const Call *call, Exposure *exposure, const char *bubblewrap, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (;;) {
        g_autoptr(GPtrArray) findings = checks_run(call->places, exposure, bubblewrap);
        g_autoptr(GPtrArray) commands = propose(findings, seen);
        if (g_hash_table_size(seen) == 0)
            say("slop: there is nothing that a command would mend.");
        if (commands->len == 0)
            return g_steal_pointer(&findings);
        if (!apply(call, commands, exposure, error))
            return NULL;
    }
}

static int
verb_doctor(const Call *call, GError **error)
{
    const Places *places = call->places;
    bool fixes = options_has(call->options, OPTION_FIX);
    if (options_has(call->options, OPTION_YES) && !fixes)
        return call_misuse(error, "--yes needs --fix. See: slop --help");

    /* A project's file has no say in any of this, so it need not be trusted. */
    g_autoptr(Config) config = config_load(places->config_file, CONFIG_OF_USER, places, error);
    if (config == NULL)
        return -1;
    g_autoptr(Project) project = call_project(call, NULL);
    g_autoptr(Exposure) exposure = agent_exposure_new(places, project);

    g_autoptr(GPtrArray) findings = fixes ? check_and_fix(call, exposure, config->bubblewrap, error)
                                          : checks_run(places, exposure, config->bubblewrap);
    return findings != NULL ? report(call, findings) : -1;
}

const Verb doctor_verbs[] = {
    {"doctor", NULL, verb_doctor, OPERANDS_NONE, TAKES(FIX) | TAKES(YES) | TAKES(JSON),
     "[--fix [--yes]]"},
    {"setup-linux", NULL, verb_doctor, OPERANDS_NONE, TAKES(FIX) | TAKES(YES) | TAKES(JSON), "",
     "Checks that this machine can run a Jail, and mends it.",
     "  slop doctor [--fix [--yes]]         Check this machine, and mend it; also: setup-linux\n"},
    {0},
};
