/* slop validate: what a launch would get, and where each part of it comes from. */
#include "launcher/cli/verbs.h"

#include "jail/control.h"
#include "launcher/cli/report.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/tools/tools.h"
#include "launcher/run/side-jail.h"

static void
add(json_t *rows, const char *kind, const char *value, const char *source)
{
    if (value == NULL || *value == '\0')
        return;
    json_auto_t *row = json_pack("{ss so so}", "kind", kind, "value", wire_text_new(value),
                                 "source", wire_text_new(source));
    if (!json_equal(row, json_array_get(rows, json_array_size(rows) - 1)))
        json_array_append(rows, row);
}

static void
add_each(json_t *rows, const char *kind, const GPtrArray *values, const char *source)
{
    for (unsigned i = 0; values != NULL && i < values->len; i++)
        add(rows, kind, values->pdata[i], source);
}

static void
add_options(json_t *rows, const char *kind, const Request *request, Option option,
            const char *ending)
{
    for (const char *const *value = options_get_all(request->options, option); *value != NULL;
         value++) {
        int length = (int)(option == OPTION_ENV ? strcspn(*value, "=") : strlen(*value));
        g_autofree char *shown = g_strdup_printf("%.*s%s", length, *value, ending);
        add(rows, kind, shown, options_name(option));
    }
}

#define ADD_SWITCH(rows, settings, kind, member, usual, off, on)                                   \
    add(rows, kind,                                                                                \
        (SETTING(settings, member) != SWITCH_UNSET ? SETTING(settings, member) : (usual)) ==       \
                SWITCH_ON                                                                          \
            ? (on)                                                                                 \
            : (off),                                                                               \
        SETTING(settings, member) != SWITCH_UNSET ? SETTING_LAYER(settings, member)->origin        \
                                                  : ORIGIN_BUILT_IN)

static void
add_files(json_t *rows, const Request *request)
{
    const char *origin = NULL;
    FilesMode mode = settings_files_mode(request->settings, &origin);
    add(rows, "filesystem.mode", filesystem_mode_name(mode), origin);
    ADD_SWITCH(rows, request->settings, "filesystem.secrets", filesystem.masks, SWITCH_ON, "show",
               "mask");

    for (const Config *const *layer = request->settings->layers; *layer != NULL; layer++) {
        for (unsigned i = 0; i < (*layer)->filesystem.mounts->len; i++) {
            const MountEntry *mount = (*layer)->filesystem.mounts->pdata[i];
            g_autofree char *value =
                g_strconcat(mount->path, mount->is_writable ? " (rw)" : " (ro)", NULL);
            add(rows, "filesystem.mounts", value, (*layer)->origin);
        }
        add_each(rows, "filesystem.readOnly", (*layer)->filesystem.read_only, (*layer)->origin);
        add_each(rows, "filesystem.denied", (*layer)->filesystem.denied, (*layer)->origin);
        add_each(rows, "filesystem.devices", (*layer)->filesystem.devices, (*layer)->origin);
    }
    add_options(rows, "filesystem.mounts", request, OPTION_RO, " (ro)");
    add_options(rows, "filesystem.mounts", request, OPTION_RW, " (rw)");
}

/* A row for each reason. */
static bool
add_etc(json_t *rows, const Policy *policy, GError **error)
{
    g_autoptr(GPtrArray) left_out = etc_list_left_out(policy, error);
    while (left_out != NULL && left_out->len > 0) {
        g_autofree char *reason = g_strdup(((const Link *)left_out->pdata[0])->text);
        g_autoptr(GString) paths = g_string_new(NULL);
        for (unsigned i = 0; i < left_out->len;) {
            const Link *file = left_out->pdata[i++];
            if (!g_str_equal(file->text, reason))
                continue;
            g_string_append_printf(paths, "%s%s", paths->len > 0 ? " " : "", file->path);
            g_ptr_array_remove_index(left_out, --i);
        }
        add(rows, "left out", paths->str, reason);
    }
    return left_out != NULL;
}

static bool
add_persistent(json_t *rows, const Policy *policy, GError **error)
{
    g_autoptr(GPtrArray) persistent = persistent_load(policy->persistent, error);
    for (unsigned i = 0; persistent != NULL && i < persistent->len; i++) {
        const Persistent *item = persistent->pdata[i];
        if (persistent_applies(item, policy->scope))
            add(rows, item->denies ? "network.deny" : "network.allow", item->entry, "slop hosts");
    }
    return persistent != NULL;
}

static bool
add_network(json_t *rows, const Request *request, const Session *session, const Policy *policy,
            GError **error)
{
    const char *origin = NULL;
    settings_network_mode(request->settings, &origin);
    add(rows, "network.mode", network_mode_name(policy->mode),
        request_is_offline(request)                 ? agent_verb(request->agent)
        : options_has(request->options, OPTION_NET) ? "--net"
                                                    : origin);
    if (session->identity != NULL) {
        g_autofree char *agent = g_strconcat("agent ", request->agent->name, NULL);
        add_each(rows, "network.allow", session->identity->hosts, agent);
    }

    bool is_open = policy->mode != NETWORK_BLOCKED;
    for (const Config *const *layer = request->settings->layers; *layer != NULL; layer++) {
        if (!is_open && !((*layer)->is_agents && session->identity != NULL))
            continue;
        g_autofree char *forward = g_strjoinv(", ", (char **)(*layer)->network.forward->pdata);
        g_autofree char *publish = g_strjoinv(", ", (char **)(*layer)->network.publish->pdata);
        add_each(rows, "network.allow", (*layer)->network.hosts, (*layer)->origin);
        add(rows, "network.forward", forward, (*layer)->origin);
        add(rows, "network.publish", publish, (*layer)->origin);
    }
    if (!is_open)
        return true;

    add_options(rows, "network.allow", request, OPTION_ALLOW, "");
    add_options(rows, "network.forward", request, OPTION_FORWARD, "");
    add_options(rows, "network.publish", request, OPTION_PUBLISH, "");
    ADD_SWITCH(rows, request->settings, "network.sshAgent", network.ssh_agent, SWITCH_OFF, "false",
               "true");
    return add_persistent(rows, policy, error);
}

static void
add_tools(json_t *rows, const Settings *settings)
{
    g_autoptr(GPtrArray) names = tools_list_only(settings);
    g_ptr_array_add(names, NULL);
    g_autofree char *only = g_strjoinv(" ", (char **)names->pdata);
    g_autoptr(GString) origins = g_string_new(NULL);
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        if ((*layer)->tools.only != NULL)
            g_string_append_printf(origins, "%s%s", origins->len > 0 ? " and " : "",
                                   (*layer)->origin);
        add_each(rows, "tools.blocked", (*layer)->tools.blocked, (*layer)->origin);
    }
    if (origins->len > 0)
        add(rows, "tools.only", *only != '\0' ? only : "nothing", origins->str);

    ADD_SWITCH(rows, settings, "tools.podman", tools.podman.enable, SWITCH_OFF, "false", "true");
    ADD_SWITCH(rows, settings, "supplyChain", supply_chain, SWITCH_ON, "false", "true");
    ADD_SWITCH(rows, settings, "nesting", nesting, SWITCH_OFF, "false", "true");
}

/* A launch with no credential may still have the entry of its folder's Account. */
static void
add_account(json_t *rows, const Request *request, const Session *session)
{
    const Settings *settings = request->settings;
    const char *reason = client_reason(request->client, settings);
    if (session->account != NULL)
        add(rows, "account", session->account->name, reason);
    else
        add(rows, "accountSettings", settings->client, reason);
    add(rows, "git.name", SETTING(settings, git.name), SETTING_LAYER(settings, git.name)->origin);
    add(rows, "git.email", SETTING(settings, git.email),
        SETTING_LAYER(settings, git.email)->origin);
}

/* An array of {kind, value, source}, in which a kind is a key of the configuration. No variable's
 * value is among them. The caller owns it. */
static json_t *
list_origins(const Request *request, const Session *session, const Policy *policy, GError **error)
{
    json_auto_t *rows = json_array();
    add_account(rows, request, session);
    add(rows, "profile", request->settings->profile, request->settings->profile_origin);
    add_files(rows, request);
    if (!add_network(rows, request, session, policy, error))
        return NULL;
    add_tools(rows, request->settings);

    SETTING_EACH(request->settings, variables, item)
        add(rows, "variable", ((const VariableEntry *)item.value)->name, item.layer->origin);
    add_options(rows, "variable", request, OPTION_ENV, "");
    return add_etc(rows, policy, error) ? g_steal_pointer(&rows) : NULL;
}

static void
add_personal(json_t *rows, const Launch *launch)
{
    const Personal *personal = personal_find(launch->inputs.personals, launch->request);
    if (personal == NULL)
        return;
    ADD_SWITCH(rows, launch->request->settings, "globalContext", global_context, SWITCH_ON, "false",
               "true");
    add_each(rows, "set-up", personal->came,
             personal_is_on(launch->request) ? "yours" : "only its restrictions");
    for (unsigned i = 0; i < personal->lacks->len; i++)
        add(rows, "set-up left out", ((const Link *)personal->lacks->pdata[i])->path,
            ((const Link *)personal->lacks->pdata[i])->text);

    g_autofree char *folder = agent_settings_folder(personal->agent, launch->policy->home);
    g_auto(GStrv) entries = path_glob(folder, "{,.[!.]}*");
    for (char **path = entries; *path != NULL; path++) {
        bool is_listed = link_list_has(personal->lacks, *path);
        for (unsigned i = 0; i < personal->came->len; i++)
            is_listed |= path_is_within(personal->came->pdata[i], *path);
        if (!is_listed)
            add(rows, "set-up left out", *path,
                personal_is_on(launch->request) ? "no part of it" : "globalContext");
    }
}

static void
add_secrets(json_t *rows, const GPtrArray *files, const char *state)
{
    for (unsigned i = 0; i < files->len; i++) {
        const Link *file = files->pdata[i];
        json_array_append_new(rows, json_pack("{ss so ss so}", "kind", "secret", "path",
                                              wire_text_new(file->path), "state", state, "reason",
                                              wire_text_new(file->text)));
    }
}

static void
print_json(json_t *rows, const GPtrArray *left_out, const Survey *survey)
{
    for (unsigned i = 0; i < left_out->len; i++)
        json_array_append_new(rows, json_pack("{ss ss ss ss}", "kind", "variableLeftOut", "value",
                                              left_out->pdata[i], "source", "exported", "toPass",
                                              ENVIRONMENT_ADVICE));
    add_secrets(rows, survey->masked, "masked");
    add_secrets(rows, survey->tracked, "tracked");
    say_json(rows);
}

static void
print_text(const json_t *rows, const GPtrArray *left_out, const Survey *survey)
{
    if (left_out->len > 0)
        say_result("variables left out (to pass one, " ENVIRONMENT_ADVICE "):");
    for (unsigned i = 0; i < left_out->len; i++)
        say_result("  %s", (const char *)left_out->pdata[i]);

    say_result("policy:");
    size_t index;
    const json_t *row;
    json_array_foreach(rows, index, row)
        say_result("  %-20s %s (%s)", wire_text(row, "kind"), wire_text(row, "value"),
                   wire_text(row, "source"));

    say_result("secrets:%s", survey->masked->len + survey->tracked->len == 0 ? " none" : "");
    for (unsigned i = 0; i < survey->masked->len; i++)
        say_result("  masked     %s (%s)", ((const Link *)survey->masked->pdata[i])->path,
                   ((const Link *)survey->masked->pdata[i])->text);
    for (unsigned i = 0; i < survey->tracked->len; i++)
        say_result("  visible    %s (%s, but git tracks it)",
                   ((const Link *)survey->tracked->pdata[i])->path,
                   ((const Link *)survey->tracked->pdata[i])->text);
}

static void
warn_of_missing_tools(const Request *request)
{
    const Settings *settings = request->settings;
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        const GPtrArray *only = *layer != settings->built_in ? (*layer)->tools.only : NULL;
        for (unsigned i = 0; only != NULL && i < only->len; i++) {
            g_autofree char *found = toolchain_find_named(request->exposure, only->pdata[i]);
            if (found == NULL && !g_file_test(only->pdata[i], G_FILE_TEST_IS_DIR))
                say("warning: tools.only (%s) has %s, which is not installed outside the projects.",
                    (*layer)->origin, (const char *)only->pdata[i]);
        }
    }
}

static int
verb_validate(const Call *call, GError **error)
{
    g_autoptr(Request) request = call_request_as(call, error);
    g_autoptr(Launch) launch = request != NULL ? launch_new(request, true, error) : NULL;
    if (launch == NULL || !launch_compose(launch, (char *[]){"sh", NULL}, false, error) ||
        !launch_plan(launch, error))
        return -1;
    json_auto_t *rows = list_origins(request, launch->session, launch->policy, error);
    if (rows == NULL ||
        !side_jail_scan(launch->policy, request, &launch->programs, &launch->findings, error))
        return -1;
    add_personal(rows, launch);
    progress_start("looking for secrets");
    g_autoptr(Survey) survey =
        jail_survey(launch->policy, &launch->programs, launch->findings, error);
    progress_end();
    if (survey == NULL)
        return -1;

    report_warnings(survey);
    report_variables(request, launch->plan);
    warn_of_missing_tools(request);
    g_autoptr(GPtrArray) left_out = environment_list_left_out(launch->policy);
    if (options_has(call->options, OPTION_JSON)) {
        print_json(rows, left_out, survey);
    } else {
        report_plan(launch, say_result);
        print_text(rows, left_out, survey);
    }
    return 0;
}

const Verb validate_verbs[] = {
    {"validate", NULL, verb_validate, OPERANDS_NONE, TAKES_POLICY | TAKES(AS) | TAKES(JSON), "",
     "Prints what a launch would get, where each setting comes from, and what would be masked. It "
     "takes a launch's options.",
     "  slop validate [--as AGENT]          Show what a launch gets, why, and what is masked\n",
     .is_dry = true},
    {0},
};
