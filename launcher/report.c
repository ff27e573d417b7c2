#include "launcher/report.h"

#include <string.h>
#include <sys/stat.h>

#include "jail/fs/plan.h"
#include "launcher/environment.h"
#include "launcher/say.h"

#define DENIALS_SHOWN_MAX 8

static char *
describe_identity(const Launch *launch)
{
    if (launch->account != NULL)
        return g_strdup_printf("Account %s (%s)", launch->account->name,
                               account_type_name(launch->account));
    return g_strdup(launch->identity != NULL ? "the shared login" : "no Account");
}

void
report_banner(const Launch *launch, const Policy *policy)
{
    g_autofree char *identity = describe_identity(launch);
    g_autofree char *program = g_path_get_basename(policy->arguments[0]);
    g_auto(GStrv) hosts = whitelist_entries(policy->hosts);
    unsigned count = g_strv_length(hosts);
    size_t ports = json_array_size(policy->relays);
    g_autofree char *endpoints =
        ports > 0 ? g_strdup_printf(", %zu Endpoint%s", ports, ports == 1 ? "" : "s")
                  : g_strdup("");
    say("slop: %s in project %s, with %s%s and %u allowed host%s", program, launch->project_name,
        identity, endpoints, count, count == 1 ? "" : "s");
}

static void
print_files(const GPtrArray *plan, LinePrinter *print)
{
    static const char *const words[] = {
        [STEP_READ] = "read-only", [STEP_WRITE] = "writable", [STEP_EMPTY] = "empty",
        [STEP_PROC] = "private",   [STEP_DEV] = "private",    [STEP_LINK] = "link",
        [STEP_TEXT] = "generated", [STEP_COPY] = "read-only", [STEP_MASK] = "masked",
    };

    print("files:");
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        bool elsewhere = step->kind != STEP_TEXT && step->source != NULL &&
                         !g_str_equal(step->source, step->target);
        print("  %-10s %s%s%s", words[step->kind], step->target, elsewhere ? " -> " : "",
              elsewhere ? step->source : "");
    }
}

static void
print_environment(const Launch *launch, const Policy *policy, LinePrinter *print)
{
    print("environment:");
    for (char **variable = policy->environment; *variable != NULL; variable++) {
        g_autofree char *name = g_strndup(*variable, strcspn(*variable, "="));
        if (environment_was_passed(launch, name))
            print("  %s=(from --env)", name);
        else
            print("  %s", *variable);
    }
    if (policy->secret_variable != NULL)
        print("  %s=(the Account's key)", policy->secret_variable);
}

void
report_plan(const Launch *launch, const Policy *policy, const GPtrArray *plan, LinePrinter *print)
{
    g_autoptr(GString) command = g_string_new(policy->program);
    for (char **word = policy->arguments + 1; *word != NULL; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_string_append_printf(command, " %s", quoted);
    }
    g_autofree char *identity = describe_identity(launch);

    print("command: %s", command->str);
    print("project: %s (%s)", launch->project_name, launch->project->root);
    print("identity: %s", identity);

    g_auto(GStrv) hosts = whitelist_entries(policy->hosts);
    print("hosts:%s", hosts[0] == NULL ? " none" : "");
    for (char **host = hosts; *host != NULL; host++)
        print("  %s", *host);
    for (unsigned i = 0; launch->endpoints != NULL && i < launch->endpoints->list->len; i++) {
        const Endpoint *endpoint = launch->endpoints->list->pdata[i];
        g_autofree char *model = endpoint_first_model(endpoint);
        g_autofree char *url = endpoint_url(endpoint);
        print("endpoint: %s at %s", model, url);
    }
    print_files(plan, print);
    print_environment(launch, policy, print);
}

static void
report_denials(const Outcome *outcome, bool offline)
{
    g_autoptr(GString) hosts = g_string_new(NULL);
    g_autoptr(GString) options = g_string_new(NULL);
    unsigned count = 0;
    unsigned misplaced = 0;

    for (unsigned i = 0; i < outcome->denials->len; i++) {
        const Denial *denial = &g_array_index(outcome->denials, Denial, i);
        if (denial->by_address) {
            if (++misplaced <= DENIALS_SHOWN_MAX)
                say("slop: the Sandbox denied %s, which resolves to a loopback or link-local address, "
                    "or to a private one without being allowed by its exact name.",
                    denial->host);
            continue;
        }
        if (++count > DENIALS_SHOWN_MAX)
            continue;

        g_autofree char *entry = denial->port == 0
                                     ? g_strdup(denial->host)
                                     : g_strdup_printf("%s:%u", denial->host, denial->port);
        g_string_append_printf(hosts, "%s%s", count > 1 ? ", " : "", entry);
        g_autoptr(Whitelist) trial = whitelist_new();
        if (whitelist_add(trial, entry, NULL))
            g_string_append_printf(options, " --allow %s", entry);
    }

    if (count > DENIALS_SHOWN_MAX || (count > 0 && outcome->denials_untold > 0))
        g_string_append(hosts, " and more");
    if (count > 0)
        say("slop: the Sandbox denied %s.", hosts->str);
    if (options->len > 0 && !offline)
        say("slop: to allow, launch with%s, or add to network.allow in " CONFIG_PROJECT_FILE ".",
            options->str);
}

/* Neither the variable nor the link is documented, and a version may ignore or replace it. */
static void
report_stray_login(const Launch *launch)
{
    static const char *const endings[] = {"", ".stray"};
    for (size_t i = 0; launch->login_directory != NULL && i < G_N_ELEMENTS(endings); i++) {
        struct stat status;
        g_autofree char *path = g_strconcat(launch->state->directory, "/",
                                            launch->agent->credential_path, endings[i], NULL);
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            say("warning: %s is a login that is neither sealed nor shared. Remove it, or move it in with "
                "`slop accounts import --from`. If it comes back, use another version of %s.",
                path, launch->agent->name);
    }
}

void
report_outcome(const Launch *launch, const Outcome *outcome)
{
    g_auto(GStrv) lines =
        g_strsplit(outcome->diagnostics != NULL ? outcome->diagnostics : "", "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say("warning: %s", *line);
    if (outcome->gate_died)
        say("warning: the Gate died, and the Jail had no network from then on.");
    if (outcome->bytes_unsent)
        say("warning: a host did not take the last of what the command sent, and its connection was reset.");
    if (outcome->relay_died)
        say("warning: the relay died, and the Jail could not reach its Endpoints from then on.");
    for (unsigned i = 0; i < MIN(outcome->blocked->len, DENIALS_SHOWN_MAX); i++)
        say("slop: BLOCKED: %s.", (const char *)outcome->blocked->pdata[i]);
    report_denials(outcome, launch_is_offline(launch));
    report_stray_login(launch);
}
