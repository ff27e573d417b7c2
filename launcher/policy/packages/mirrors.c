#include "launcher/policy/packages/mirrors.h"

#include <string.h>
#include <unistd.h>

#include "launcher/policy/network.h"

typedef struct {
    const Format *format;
    const char *text;
} Parsing;

static char *
parse_to_text(const void *data, GError **error)
{
    const Parsing *parsing = data;
    json_auto_t *tree = format_parse(parsing->format, parsing->text);
    return tree != NULL ? json_dumps(tree, JSON_COMPACT) : g_strdup("");
}

/* It may lie in a dotfiles repository, but not behind a link that a Jail could have made. */
static json_t *
load(Exposure *exposure, const Format *format, const char *path, bool *is_tainted,
     const char **flaw)
{
    g_autoptr(Trace) trace = path_trace(path);
    if (g_str_equal(trace->real, "/dev/null"))
        return json_object();
    *flaw = "a Jail could have made a link on the way to it";
    if (exposure_covers_links(exposure, trace))
        return NULL;

    *flaw = "it is not a readable file of at most 256 KiB";
    g_autoptr(GString) text = host_read(trace->real, SETTINGS_SIZE_MAX);
    if (text == NULL)
        return NULL;

    *flaw = "slop cannot tell from it which registries to use";
    if (strlen(text->str) != text->len)
        return NULL;
    if (!(*is_tainted = exposure_covers(exposure, trace->real)))
        return format_parse(format, text->str);
    g_autofree char *json = confined_call(parse_to_text, &(Parsing){format, text->str}, path, NULL);
    return json != NULL ? json_loads(json, 0, NULL) : NULL;
}

static char *
copy_certificates(const char *typed, void *data)
{
    Mirrors *mirrors = data;
    if (is_among(typed, NETWORK_SYSTEM_BUNDLES))
        return g_strdup(typed);
    g_autofree char *path = g_str_has_prefix(typed, "~/")
                                ? g_build_filename(g_get_home_dir(), typed + 1, NULL)
                                : g_strdup(typed);
    g_autofree char *text = network_read_certificates(mirrors->exposure, path);
    if (*text == '\0')
        return NULL;
    char *inside = g_strdup_printf("/.slop/certificates/registry-%zu.pem",
                                   json_object_size(mirrors->certificates));
    json_object_set_new(mirrors->certificates, inside, json_string(text));
    return inside;
}

/* Whether @known is to ask no registry. */
static bool
warn_of_losses(Mirrors *mirrors, const Known *known, const Cleaning *cleaning, const char *where)
{
    bool closes = cleaning->has_lost_route || (cleaning->has_lost_address && known->falls_back);
    if (cleaning->lost->len > 0)
        policy_warn(
            mirrors->policy,
            "left out of %s, since it may hold a secret or cannot be read:%s.%s Set it in the project, or with -e.",
            where, cleaning->lost->str,
            closes || cleaning->has_lost_address ? " No public registry is asked instead." : "");
    return closes;
}

/* NULL if its manager is to ask no registry. */
static json_t *
read_file(Mirrors *mirrors, const Known *known, const char *path)
{
    bool is_tainted = false;
    const char *flaw = NULL;
    json_auto_t *tree = load(mirrors->exposure, known->format, path, &is_tainted, &flaw);
    if (tree == NULL || json_object_get(tree, known->include) != NULL) {
        policy_warn(
            mirrors->policy,
            "%s has no registry in this Jail, since %s is left out: %s. Correct it, or name the registry in the project.",
            known->name, path, flaw);
        return NULL;
    }

    g_autoptr(GString) lost = g_string_new(NULL);
    Cleaning cleaning = {&known->keys, !is_tainted, copy_certificates, mirrors, lost};
    json_auto_t *kept = clean_value(&cleaning, "", tree);
    kept = kept != NULL ? kept : json_object();
    return warn_of_losses(mirrors, known, &cleaning, path) ? NULL : g_steal_pointer(&kept);
}

json_t *
mirrors_read_file(Mirrors *mirrors, FileKind kind, const char *path)
{
    json_t *tree = read_file(mirrors, &known_files[kind], path);
    return tree != NULL ? tree : json_loads(known_files[kind].closed, 0, NULL);
}

static bool
is_set(const char *variable)
{
    return variable != NULL && g_getenv(variable) != NULL && *g_getenv(variable) != '\0';
}

/* pip, for one, ignores a variable that names a missing file. */
static bool
is_off(const Location *place)
{
    const char *named = is_set(place->unless) ? g_getenv(place->unless) : NULL;
    return named != NULL && (!g_path_is_absolute(named) || access(named, F_OK) == 0);
}

/* The folders that @place stands for. The earlier outrank the later. */
static GStrv
list_folders(const Location *place, const Places *places, const Project *project)
{
    if (is_set(place->variable))
        return g_strsplit(g_getenv(place->variable), ":", -1);

    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    if (g_strcmp0(place->usual, LOCATION_ABOVE) == 0) {
        g_autofree char *folder = g_strdup(project->root);
        for (char *slash; (slash = strrchr(folder, '/')) > folder;) {
            *slash = '\0';
            if (!path_is_within(places->real_home, folder))
                g_strv_builder_add(folders, folder);
        }
    } else if (place->usual != NULL) {
        bool at_home = *place->usual == '~';
        g_autofree char *folder =
            g_strconcat(at_home ? places->home : "", place->usual + at_home, NULL);
        g_strv_builder_add(folders, folder);
    }
    return g_strv_builder_end(folders);
}

/* Puts them before those that are in @paths. */
static void
list_files(GPtrArray *paths, const char *folder, const char *below)
{
    g_autofree char *path = g_build_filename(folder, below, NULL);
    g_auto(GStrv) found = strchr(below, '*') != NULL ? path_glob(folder, below) : NULL;
    for (unsigned i = 0; found != NULL && found[i] != NULL; i++)
        g_ptr_array_insert(paths, (int)i, g_strdup(found[i]));
    if (found == NULL && access(path, R_OK) == 0)
        g_ptr_array_insert(paths, 0, g_steal_pointer(&path));
}

static json_t *
read_files(Mirrors *mirrors, const Known *known, const Places *places, const Project *project)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const Location *place = known->sources; place->below != NULL; place++) {
        g_auto(GStrv) folders = list_folders(place, places, project);
        for (unsigned i = is_off(place) ? 0 : g_strv_length(folders); i-- > 0;)
            if (g_path_is_absolute(folders[i]))
                list_files(paths, folders[i], place->below);
    }

    for (unsigned i = 0; i < paths->len; i++)
        json_object_set_new(mirrors->sources, paths->pdata[i], json_integer(known - known_files));

    json_auto_t *all = json_object();
    for (unsigned i = 0; i < paths->len; i++) {
        json_auto_t *tree = read_file(mirrors, known, paths->pdata[i]);
        if (tree == NULL)
            return NULL;
        format_merge(all, tree);
    }
    return g_steal_pointer(&all);
}

static bool
read_variables(Mirrors *mirrors, const Known *known)
{
    g_autoptr(GString) lost = g_string_new(NULL);
    Cleaning cleaning = {&known->variables, false, copy_certificates, mirrors, lost};
    size_t length = known->prefix != NULL ? strlen(known->prefix) : 0;
    for (char **pair = environ; length > 0 && *pair != NULL; pair++) {
        if (g_ascii_strncasecmp(*pair, known->prefix, length) != 0 || strchr(*pair, '=') == NULL)
            continue;
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        g_autofree char *key = g_ascii_strup(parts[0] + length, -1);
        g_autofree char *valid = g_utf8_make_valid(parts[1], -1);
        json_auto_t *value = json_string(valid);
        json_object_set_new(mirrors->variables, parts[0], clean_value(&cleaning, key, value));
    }
    g_autofree char *where = g_strdup_printf("%s's variables", known->name);
    return !warn_of_losses(mirrors, known, &cleaning, where);
}

Mirrors *
mirrors_read(Policy *policy, const Places *places, const Project *project, Exposure *exposure)
{
    Mirrors *mirrors = g_new(Mirrors, 1);
    *mirrors = (Mirrors){exposure,
                         policy,
                         .variables = json_object(),
                         .certificates = json_object(),
                         .sources = json_object(),
                         .mount_points = json_object()};
    for (int kind = 0; kind < FILE_COUNT; kind++) {
        const Known *known = &known_files[kind];
        json_auto_t *tree =
            project != NULL ? read_files(mirrors, known, places, project) : json_object();
        bool is_whole = (project == NULL || read_variables(mirrors, known)) && tree != NULL;
        mirrors->trees[kind] =
            is_whole ? g_steal_pointer(&tree) : json_loads(known->closed, 0, NULL);
    }
    return mirrors;
}

void
mirrors_free(Mirrors *mirrors)
{
    for (int kind = 0; kind < FILE_COUNT; kind++)
        json_decref(mirrors->trees[kind]);
    json_decref(mirrors->variables);
    json_decref(mirrors->certificates);
    json_decref(mirrors->sources);
    json_decref(mirrors->mount_points);
    g_free(mirrors);
}

static json_t *
find(json_t *parent, const char *group, const char *name)
{
    return json_object_get(json_object_get(parent, group), name);
}

/* Whether @list has @id, or something with that id. */
static bool
has_id(const json_t *list, const json_t *id)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), id) ||
            json_equal(json_object_get(json_array_get(list, i), "id"), id))
            return true;
    return false;
}

static bool
is_mirrored(json_t *settings, const char *id)
{
    size_t i;
    json_t *mirror;
    json_array_foreach(find(settings, "mirrors", "mirror"), i, mirror) {
        const char *list = format_text(mirror, "mirrorOf");
        g_auto(GStrv) names = g_strsplit_set(list != NULL ? list : "", ", ", -1);
        g_autofree char *spared = g_strconcat("!", id, NULL);
        const char *const *of = (const char *const *)names;
        if (!g_strv_contains(of, spared) && (g_strv_contains(of, id) || g_strv_contains(of, "*") ||
                                             g_strv_contains(of, "external:*")))
            return true;
    }
    return false;
}

/* What the user can do about it, if @repository will fail; or NULL. The caller owns it. */
static char *
find_remedy(json_t *settings, json_t *repository, const Policy *policy)
{
    json_t *id = json_object_get(repository, "id");
    g_autofree char *host = NULL;
    int port = 0;
    const char *url = format_text(repository, "url");
    if (url == NULL || is_mirrored(settings, json_is_string(id) ? json_string_value(id) : "") ||
        !g_uri_split_network(url, 0, NULL, &host, &port, NULL))
        return NULL;

    g_autoptr(Whitelist) hosts = network_hosts_in_force(policy, NULL);
    g_autofree char *name = g_ascii_strdown(host, -1);
    g_autofree char *entry = whitelist_entry_for(name, (uint16_t)MAX(port, 0));
    if (policy->mode != NETWORK_UNRESTRICTED && hosts != NULL &&
        whitelist_match(hosts, name, (uint16_t)MAX(port, 0)) <= MATCH_NONE)
        return g_strdup_printf("is not allowed. Launch with --allow %s", entry);
    return has_id(find(settings, "servers", "server"), id)
               ? g_strdup(
                     "has a password that stays outside. To show that, launch with --ro ~/.m2/settings.xml")
               : NULL;
}

static bool
divert_to(json_t *settings, json_t *repository, Policy *policy, const char *project)
{
    g_autofree char *remedy = find_remedy(settings, repository, policy);
    if (remedy == NULL)
        return false;

    json_t *url = json_object_get(repository, "url");
    json_t *mirrors =
        format_member(format_member(settings, "mirrors", json_object), "mirror", json_array);
    json_array_append_new(mirrors, json_pack("{ss ss sO}", "id", "slop-in-place-of-central",
                                             "mirrorOf", "central", "url", url));
    g_autofree char *manifest = g_build_filename(project, "pom.xml", NULL);
    if (access(manifest, F_OK) == 0)
        policy_warn(
            policy,
            "Maven will not ask Central, which would hear of your private packages, while %s %s.",
            json_string_value(url), remedy);
    return true;
}

void
mirrors_divert_central(json_t *settings, Policy *policy, const char *project)
{
    size_t i, j;
    json_t *profile, *repository;
    json_t *active = find(settings, "activeProfiles", "activeProfile");
    json_array_foreach(find(settings, "profiles", "profile"), i, profile) {
        if (json_object_get(profile, "activation") == NULL &&
            !has_id(active, json_object_get(profile, "id")))
            continue;
        json_array_foreach(find(profile, "repositories", "repository"), j, repository)
            if (is_mirrored(settings, "central") ||
                divert_to(settings, repository, policy, project))
                return;
    }
}
