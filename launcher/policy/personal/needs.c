#include "launcher/policy/personal/personal.h"

#include <string.h>
#include <unistd.h>

#include "broker/wire.h"
#include "launcher/config/ports.h"
#include "launcher/host/say.h"
#include "launcher/host/toolchain.h"
#include "launcher/personal/values.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/files.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define PACKAGE_DEPTH_MAX 3 /* between a script and its package's folder */

/* One file of settings. */
typedef struct {
    Personal *personal;
    Policy *policy;
    const Request *request;
    const Whitelist *hosts;
    const Part *part;
    const char *path;
    const char *real;
} Needs;

void
personal_add_lack(Personal *personal, const char *what, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!link_list_has(personal->lacks, what))
        link_list_add(personal->lacks, what, text);
}

static bool
lists(const json_t *paths, const char *path)
{
    json_auto_t *wanted = wire_path_new(path);
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (json_equal(json_array_get(paths, i), wanted))
            return true;
    return false;
}

static bool
has_place(const Personal *personal, const char *path)
{
    const char *key;
    json_t *unused;
    json_object_foreach(json_object_get(personal->summary, "places"), key, unused) {
        g_autofree char *place = g_uri_unescape_string(key, NULL);
        if (path_is_within(path, place))
            return true;
    }
    return false;
}

bool
personal_is_in_jail(const Personal *personal, const Policy *policy, const char *path)
{
    g_autofree char *real = path_real(path);
    return has_place(personal, path) || system_holds(real) ||
           grants_find_target(policy, real) != NULL;
}

/* The folder of the package that the script at @path belongs to, or NULL. */
static char *
find_package(const char *path, const char *home)
{
    g_autofree char *folder = g_strdup(path);
    for (int i = 0; is_among(path, "*.js *.[cm]js *.ts *.py") && i < PACKAGE_DEPTH_MAX; i++) {
        *strrchr(folder, '/') = '\0';
        if (*folder == '\0' || path_is_within(home, folder))
            return NULL;
        g_auto(GStrv) marks = path_glob(folder, "{package.json,pyproject.toml}");
        if (*marks != NULL)
            return g_steal_pointer(&folder);
    }
    return NULL;
}

/* What a Jail has its own of, and what the Inventory has named already. */
static bool
needs_no_word(const Needs *needs, const char *path)
{
    g_autofree char *folder = wire_path_get(json_object_get(needs->personal->summary, "folder"));
    g_autofree char *real = path_real(path);
    return is_among(path, "/dev /dev/* /proc/* /sys/* /etc/* /tmp /var/tmp") ||
           path_is_within(needs->policy->home, path) || path_is_within(path, folder) ||
           link_list_has(needs->personal->lacks, real);
}

static void
meet_path(const Spot *spot, const char *named, bool is_whole, void *data)
{
    const Needs *needs = data;
    g_autofree char *path = g_canonicalize_filename(named, "/");
    if (access(path, F_OK) < 0 || needs_no_word(needs, path))
        return;

    Toolchain toolchain = {needs->policy, needs->request->exposure, needs->request->project->root};
    if (lists(json_object_get(needs->personal->summary, "programs"), named)) {
        toolchain_grant_program(&toolchain, path);
        if (is_among(path, VALUE_SCRIPTS) &&
            !personal_is_in_jail(needs->personal, needs->policy, path))
            toolchain_grant(&toolchain, path);
    }
    g_autofree char *package = find_package(path, needs->policy->home);
    const char *wanted = package != NULL && !is_whole ? package : path;
    g_autofree char *word = say_as_word(wanted);
    if (!personal_is_in_jail(needs->personal, needs->policy, wanted))
        personal_add_lack(
            needs->personal, wanted,
            "%.100s in %s needs it. To show it, launch with --ro %s, or list it in filesystem.mounts",
            spot->key, needs->path, word);
}

static void
meet_url(const Needs *needs, const Spot *spot, const char *url)
{
    g_autofree char *scheme = NULL, *given = NULL;
    int port = -1;
    if (!g_uri_split_network(url, G_URI_FLAGS_PARSE_RELAXED, &scheme, &given, &port, NULL))
        return;
    port = port >= 0 ? port : g_str_has_suffix(scheme, "s") ? 443 : 80;
    g_autofree char *host = g_ascii_strdown(given, -1);
    g_autofree char *entry = whitelist_entry_for(host, (uint16_t)port);
    g_autofree char *word = say_as_word(entry);
    if (is_among(host, "localhost 127.* ::1 0.0.0.0")) {
        if (ports_find(needs->policy->forward, (uint16_t)port) == NULL)
            personal_add_lack(
                needs->personal, entry,
                "%.100s in %s needs it. To reach it, launch with --forward %d, or list it in network.forward",
                spot->key, needs->path, port);
    } else if (needs->policy->mode <= NETWORK_WHITELIST && whitelist_can_list(host) &&
               whitelist_match(needs->hosts, host, (uint16_t)port) <= MATCH_NONE) {
        personal_add_lack(needs->personal, entry,
                          "%.100s in %s needs it. To reach it, run: slop hosts add %s", spot->key,
                          needs->path, word);
    }
}

static bool
is_passed(const Needs *needs, const char *name)
{
    return g_environ_getenv(needs->policy->environment, name) != NULL;
}

static void
check_variable(const Needs *needs, const Spot *spot, const char *start)
{
    g_autofree char *name = g_strndup(start, strspn(start, NAME_CHARACTERS));
    if (*name != '\0' && g_getenv(name) != NULL && !is_passed(needs, name) &&
        g_strcmp0(name, needs->policy->secret_variable) != 0)
        personal_add_lack(
            needs->personal, name,
            "%.100s in %s needs it. To pass it, launch with -e %s, or list it in passEnv",
            spot->key, needs->path, name);
}

static void
meet_variables(const Needs *needs, const Spot *spot, const char *text)
{
    if (is_among(spot->name, VALUE_NAMES) || is_among(spot->above, VALUE_NAMES))
        check_variable(needs, spot, text);
    for (const char *at = text; (at = strpbrk(at, "${")) != NULL; at++)
        if (*at == '$' || g_str_has_prefix(at, "{env:"))
            check_variable(needs, spot,
                           *at == '$' ? at + 1 + (at[1] == '{') : at + strlen("{env:"));
}

/* A variable keeps its name. Any other is named after the key, less its first part. */
static char *
name_variable(const Spot *spot)
{
    if (is_among(spot->above, VALUE_VARIABLES))
        return g_strdup(spot->name);
    const char *dot = strchr(spot->key, '.');
    const char *servers = strstr(spot->key, "mcpServers.");
    const char *start = servers != NULL ? strchr(servers, '.') + 1
                        : dot != NULL   ? dot + 1
                                        : spot->key;
    g_autofree char *whole = g_strdup_printf(spot->index > 0 ? "%s_%zu" : "%s", start, spot->index);
    char *name = g_ascii_strup(whole, -1);
    return g_strcanon(name, NAME_CHARACTERS, '_');
}

/* The value comes back as a reference to a variable, if the user passes one. */
static Visit
meet_secret(const Needs *needs, const Spot *spot)
{
    g_autofree char *name = name_variable(spot);
    bool is_given = is_among(spot->above, VALUE_VARIABLES " " VALUE_HEADERS);
    bool is_inherited = is_among(spot->key, "env.* shell_environment_policy.set.*");
    const char *form = is_given || needs->part->refers_anywhere ? needs->part->reference : NULL;
    if (is_passed(needs, name) && form != NULL && !is_inherited) {
        g_autoptr(GString) reference = g_string_new(form);
        g_string_replace(reference, "NAME", name, 1);
        json_string_set(spot->value, reference->str);
        return VISIT_PASS;
    }

    g_autofree char *what = g_strdup_printf("%.100s in %s", spot->key, needs->path);
    g_autofree char *word = say_as_word(needs->real);
    if (form == NULL && !is_inherited)
        personal_add_lack(
            needs->personal, what,
            "it seems to hold a secret. Have it read that from a variable, or show all of the file's with: slop unmask %s",
            word);
    else if (!is_passed(needs, name))
        personal_add_lack(needs->personal, what,
                          "it is a secret. To give it, export it as %s, and launch with -e %s",
                          name, name);
    if (is_among(spot->name, "*[uU]rl"))
        json_string_set(spot->value, "https://" VALUE_MASKED ".invalid/");
    return is_given ? VISIT_REMOVE : VISIT_PASS;
}

static Visit
meet_value(const Spot *spot, void *data)
{
    const Needs *needs = data;
    const char *text = json_string_value(spot->value);
    if (is_among(spot->key, needs->part->restrictions) || is_among(spot->name, VALUE_ALLOWED))
        return VISIT_PASS;
    if (text == NULL)
        return VISIT_ENTER;
    if (g_str_equal(text, VALUE_MASKED))
        return needs->part->pointer == NULL ? meet_secret(needs, spot) : VISIT_PASS;
    if (is_among(spot->name, "url httpUrl") &&
        (is_among(spot->key, "*mcp* hooks.*") || g_str_has_suffix(needs->path, "mcp.json")))
        meet_url(needs, spot, text);
    meet_variables(needs, spot, text);
    return VISIT_PASS;
}

static void
add_inventorys_lacks(Personal *personal, const Policy *policy)
{
    size_t i;
    json_t *lack;
    json_array_foreach(json_object_get(personal->summary, "lacks"), i, lack) {
        g_autofree char *path = wire_path_get(json_object_get(lack, "path"));
        g_autofree char *word = say_as_word(path);
        const char *why = format_text(lack, "why"), *command = format_text(lack, "command");
        if (g_strcmp0(command, LACK_MOUNT) == 0 && grants_find_target(policy, path) != NULL)
            continue;
        if (command != NULL)
            personal_add_lack(personal, path, "%s. To give it: %s %s", why, command, word);
        else
            personal_add_lack(personal, path, "%s", why);
    }
}

void
personal_meet_needs(Personal *personal, Policy *policy, const Request *request,
                    const Whitelist *hosts)
{
    if (personal_is_on(request)) {
        add_inventorys_lacks(personal, policy);
        personal_bring_above(personal, policy, request);
    }

    g_autofree char *folder = wire_path_get(json_object_get(personal->summary, "folder"));
    const char *inside;
    json_t *file;
    json_object_foreach(personal->settings, inside, file) {
        g_autofree char *path = wire_path_get(json_object_get(file, "path"));
        g_autofree char *real = wire_path_get(json_object_get(file, "real"));
        json_t *values = json_object_get(file, "values");
        Needs needs = {personal, policy, request, hosts, personal_part(personal->agent, file),
                       path,     real};
        personal_find_paths(values, needs.part, folder, policy->home, meet_path, &needs);
        format_visit(values, meet_value, &needs);
        if (needs.part->finish != NULL)
            needs.part->finish(values);
    }
}
