#include "launcher/policy/packages/mirrors.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "jail/sys/confined.h"
#include "jail/sys/host.h"
#include "launcher/policy/network/network.h"
#include "launcher/policy/packages/clean.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Every Jail has these. */
static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

typedef struct {
    const Format *format;
    const GString *text;
} Parsing;

static json_t *
parse(const Parsing *parsing)
{
    const GString *text = parsing->text;
    if (strlen(text->str) != text->len)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text->str, -1);
    return parsing->format->parse(
        valid + (g_str_has_prefix(valid, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

static char *
parse_to_text(const void *parsing, GError **error)
{
    json_auto_t *tree = parse(parsing);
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
    Parsing parsing = {format, text};
    if (!(*is_tainted = exposure_covers(exposure, trace->real)))
        return parse(&parsing);
    g_autofree char *json = confined_call(parse_to_text, &parsing, path, NULL);
    return json != NULL ? json_loads(json, 0, NULL) : NULL;
}

static char *
copy_certificates(const char *typed, void *data)
{
    Mirrors *mirrors = data;
    if (g_strv_contains(system_bundles, typed))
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
    json_auto_t *kept = clean_tree(&cleaning, tree);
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
is_off(const Place *place)
{
    const char *named = is_set(place->unless) ? g_getenv(place->unless) : NULL;
    return named != NULL && (!g_path_is_absolute(named) || access(named, F_OK) == 0);
}

/* The folders that @place stands for. The earlier outrank the later. */
static GStrv
list_folders(const Place *place, const Places *places, const Project *project)
{
    if (is_set(place->variable))
        return g_strsplit(g_getenv(place->variable), ":", -1);

    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    if (g_strcmp0(place->usual, PLACE_ABOVE) == 0) {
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
    glob_t found = {0};
    if (strchr(below, '*') == NULL && access(path, R_OK) == 0)
        g_ptr_array_insert(paths, 0, g_steal_pointer(&path));
    else if (strchr(below, '*') != NULL && glob(path, 0, NULL, &found) == 0)
        for (size_t i = found.gl_pathc; i-- > 0;)
            g_ptr_array_insert(paths, 0, g_strdup(found.gl_pathv[i]));
    globfree(&found);
}

static json_t *
read_files(Mirrors *mirrors, const Known *known, const Places *places, const Project *project)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const Place *place = known->sources; place->below != NULL; place++) {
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
    *mirrors = (Mirrors){exposure, policy, .variables = json_object(),
                         .certificates = json_object(), .sources = json_object()};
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
    g_free(mirrors);
}
