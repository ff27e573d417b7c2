#include "launcher/cli/origins.h"

#include <string.h>

#include "jail/control.h"
#include "launcher/policy/tools/tools.h"

static void
add(json_t *rows, const char *kind, const char *value, const char *source)
{
    if (value == NULL || *value == '\0')
        return;
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autofree char *valid_source = g_utf8_make_valid(source, -1);
    json_auto_t *row =
        json_pack("{ss ss ss}", "kind", kind, "value", valid, "source", valid_source);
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

json_t *
origins_list(const Request *request, const Session *session, const Policy *policy, GError **error)
{
    json_auto_t *rows = json_array();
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
