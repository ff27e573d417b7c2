/* The user's own settings for git, as far as they are harmless: the name, the address and matters
 * of taste. Credential helpers, signing and all else stay outside. */
#include "launcher/git/git.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "jail/confined.h"
#include "jail/guard/git-keys.h"
#include "jail/guard/host.h"

#define INCLUDES_MAX 200

enum {
    FIELD_SECTION,
    FIELD_SUBSECTION,
    FIELD_NAME,
    FIELD_VALUE,
    FIELD_COUNT
};

typedef struct {
    GitSettings *settings;
    const Places *places;
    const Project *project;
    Exposure *exposure;
    char *ignore_file;
    int files_left;
    bool is_idle; /* the file does not apply to the Jail, or not for certain */
} Reading;

/* A line for each entry of interest, with its fields percent-encoded. */
static char *
extract(const void *data, GError **error)
{
    const GString *text = data;
    g_autoptr(GPtrArray) entries = git_config_parse(text->str, text->len);
    GString *lines = g_string_new(NULL);
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        g_auto(GStrv) scripts = git_key_list_scripts(entry);
        if (!git_key_is_preference(entry) && !git_key_is_include(entry) && *scripts == NULL &&
            !git_entry_is(entry, "core", "excludesfile"))
            continue;
        const char *const fields[] = {entry->section,
                                      entry->subsection != NULL ? entry->subsection : "",
                                      entry->name, entry->value != NULL ? entry->value : "true"};
        for (int j = 0; j < FIELD_COUNT; j++)
            g_string_append_c(g_string_append_uri_escaped(lines, fields[j], NULL, FALSE),
                              j + 1 < FIELD_COUNT ? ' ' : '\n');
    }
    return g_string_free(lines, FALSE);
}

static char *
expand(const Reading *reading, const char *path, const char *folder)
{
    return g_str_has_prefix(path, "~/") ? g_build_filename(reading->places->home, path + 1, NULL)
                                        : g_canonicalize_filename(path, folder);
}

static bool
condition_holds(const Reading *reading, const char *condition, const char *folder)
{
    bool any_case = g_str_has_prefix(condition, "gitdir/i:");
    if (reading->project->git_dir == NULL || (!any_case && !g_str_has_prefix(condition, "gitdir:")))
        return false;

    const char *given = strchr(condition, ':') + 1;
    bool at_home = g_str_has_prefix(given, "~/"), is_near = g_str_has_prefix(given, "./");
    g_autofree char *pattern =
        g_strconcat(at_home           ? reading->places->real_home
                    : is_near         ? folder
                    : given[0] == '/' ? ""
                                      : "*/",
                    given + (at_home || is_near), g_str_has_suffix(given, "/") ? "*" : "", NULL);
    return fnmatch(pattern, reading->project->git_dir, any_case ? FNM_CASEFOLD : 0) == 0;
}

/* It may lie in a dotfiles repository, but not behind a link that a Jail could have made. */
static GString *
read_file(const Reading *reading, const char *path, bool *is_tainted)
{
    g_autoptr(Trace) trace = access(path, F_OK) == 0 ? path_trace(path) : NULL;
    if (trace == NULL || exposure_covers_links(reading->exposure, trace))
        return NULL;
    *is_tainted |= exposure_covers(reading->exposure, trace->real);
    return host_read(trace->real, GIT_CONFIG_SIZE_MAX);
}

static void read_config(Reading *reading, const char *path, bool is_tainted);

static void
take(Reading *reading, char **fields, const char *folder, bool is_tainted)
{
    char *subsection = *fields[FIELD_SUBSECTION] != '\0' ? fields[FIELD_SUBSECTION] : NULL;
    GitEntry entry = {fields[FIELD_SECTION], subsection, fields[FIELD_NAME], fields[FIELD_VALUE]};
    g_autofree char *path = expand(reading, entry.value, folder);
    g_auto(GStrv) scripts = git_key_list_scripts(&entry);
    for (char **script = scripts; *script != NULL; script++)
        g_ptr_array_add(reading->settings->scripts, g_strdup(*script));

    bool was_idle = reading->is_idle;
    if (git_key_is_include(&entry)) {
        reading->is_idle |= subsection != NULL && !condition_holds(reading, subsection, folder);
        read_config(reading, path, is_tainted);
        reading->is_idle = was_idle;
    } else if (was_idle) {
        return;
    } else if (git_entry_is(&entry, "core", "excludesfile") &&
               (!is_tainted || strstr(strrchr(path, '/'), "ignore") != NULL)) {
        g_free(reading->ignore_file);
        reading->ignore_file = g_steal_pointer(&path);
    } else if (git_key_is_preference(&entry)) {
        git_config_append(reading->settings->config, &entry);
    }
}

static void
read_config(Reading *reading, const char *path, bool is_tainted)
{
    if (reading->files_left-- <= 0)
        return;
    g_ptr_array_add(reading->settings->files, g_strdup(path));
    g_autoptr(GString) text = read_file(reading, path, &is_tainted);
    g_autofree char *extracted = text == NULL ? NULL
                                 : is_tainted ? confined_call(extract, text, path, NULL)
                                              : extract(text, NULL);
    g_auto(GStrv) lines = g_strsplit(extracted != NULL ? extracted : "", "\n", -1);
    g_autofree char *folder = g_path_get_dirname(path);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        bool is_whole = g_strv_length(fields) == FIELD_COUNT;
        for (int i = 0; is_whole && i < FIELD_COUNT; i++) {
            g_autofree char *encoded = fields[i];
            fields[i] = g_uri_unescape_string(encoded, NULL);
            is_whole = fields[i] != NULL;
        }
        if (is_whole)
            take(reading, fields, folder, is_tainted);
    }
}

GitSettings *
git_settings_read(const Places *places, const Project *project, Exposure *exposure)
{
    GitSettings *settings = g_new0(GitSettings, 1);
    settings->config = g_string_new(NULL);
    settings->files = g_ptr_array_new_with_free_func(g_free);
    settings->scripts = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *own_folder = g_path_get_dirname(places->config_file);
    g_autofree char *xdg = g_canonicalize_filename("../git/config", own_folder);
    g_autofree char *usual = g_build_filename(places->home, ".gitconfig", NULL);
    Reading reading = {settings,
                       places,
                       project,
                       exposure,
                       g_canonicalize_filename("../git/ignore", own_folder),
                       INCLUDES_MAX};

    const char *named = g_getenv("GIT_CONFIG_GLOBAL");
    if (named != NULL && g_path_is_absolute(named)) {
        read_config(&reading, named, false);
    } else {
        read_config(&reading, xdg, false);
        read_config(&reading, usual, false);
    }

    reading.is_idle = true;
    read_config(&reading, "/etc/gitconfig", false);

    GString *ignore = read_file(&reading, reading.ignore_file, &(bool){false});
    settings->ignore = ignore != NULL ? g_string_free(ignore, FALSE) : NULL;
    g_free(reading.ignore_file);
    return settings;
}

void
git_settings_free(GitSettings *settings)
{
    g_string_free(settings->config, TRUE);
    g_free(settings->ignore);
    g_ptr_array_unref(settings->files);
    g_ptr_array_unref(settings->scripts);
    g_free(settings);
}
