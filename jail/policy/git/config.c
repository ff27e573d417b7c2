#include "jail/policy/git/config.h"

#include <fnmatch.h>
#include <string.h>

#include "jail/sys/host.h"

#define NAME_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-"
#define BLANKS " \t"

const char *const git_config_names[] = {"config", "config.worktree", NULL};

void
git_entry_free(void *data)
{
    GitEntry *entry = data;
    g_free(entry->section);
    g_free(entry->subsection);
    g_free(entry->name);
    g_free(entry->value);
    g_free(entry);
}

/* Each of these reads from @at, and returns the place after what it has read, or NULL. */

static const char *
read_subsection(const char *at, char **subsection)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *at != '"'; at++) {
        at += *at == '\\';
        if (*at == '\n' || *at == '\0')
            return NULL;
        g_string_append_c(text, *at);
    }
    *subsection = g_strdup(text->str);
    return at + 1;
}

/* [a], [a "B"], or the older [a.b]. */
static const char *
read_heading(const char *at, GitEntry *heading)
{
    g_clear_pointer(&heading->subsection, g_free);
    g_free(heading->section);
    size_t length = strspn(at, NAME_LETTERS);
    heading->section = g_ascii_strdown(at, (gssize)length);
    at += length;

    if (*at == '.') {
        size_t rest = strspn(++at, NAME_LETTERS ".");
        heading->subsection = g_ascii_strdown(at, (gssize)rest);
        at += rest;
    } else if (*at == ' ' || *at == '\t') {
        at += strspn(at, BLANKS);
        at = *at == '"' ? read_subsection(at + 1, &heading->subsection) : NULL;
    }
    return length > 0 && at != NULL && *at == ']' ? at + 1 : NULL;
}

static const char *
read_value(const char *at, char **value)
{
    static const char escapes[] = "\\\"ntb", meanings[] = "\\\"\n\t\b";
    g_autoptr(GString) text = g_string_new(NULL);
    size_t kept = 0; /* blanks after this are dropped */
    bool quoted = false;
    for (at += strspn(at, BLANKS);
         *at != '\n' && *at != '\0' && (quoted || (*at != '#' && *at != ';')); at++) {
        if (*at == '\\' && at[1] == '\n') {
            at++;
        } else if (*at == '\\') {
            const char *escape = *++at != '\0' ? strchr(escapes, *at) : NULL;
            if (escape == NULL)
                return NULL;
            g_string_append_c(text, meanings[escape - escapes]);
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted && strchr(BLANKS, *at) != NULL) {
            g_string_append_len(text, at, text->len > 0);
            continue;
        } else {
            g_string_append_c(text, *at);
        }
        kept = text->len;
    }
    *value = g_strndup(text->str, kept);
    return quoted ? NULL : at;
}

static const char *
read_entry(const char *text, const char *at, const GitEntry *heading, GPtrArray *entries)
{
    size_t length = strspn(at, NAME_LETTERS);
    if (heading->section == NULL || !g_ascii_isalpha(*at))
        return NULL;

    GitEntry *entry = g_memdup2(heading, sizeof *heading);
    entry->section = g_strdup(heading->section);
    entry->subsection = g_strdup(heading->subsection);
    entry->name = g_ascii_strdown(at, (gssize)length);
    entry->start = (size_t)(at - text);
    g_ptr_array_add(entries, entry);
    at += length + strspn(at + length, BLANKS);
    at = *at == '=' ? read_value(at + 1, &entry->value) : *at == '\n' || *at == '\0' ? at : NULL;
    entry->end = at != NULL ? (size_t)(at - text) : 0;
    return at;
}

GString *
git_config_plain(const char *text, size_t length)
{
    g_autoptr(GString) plain = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\0' || (text[i] == '\r' && (i + 1 == length || text[i + 1] != '\n')))
            return NULL;
        if (text[i] != '\r')
            g_string_append_c(plain, text[i]);
    }
    return g_steal_pointer(&plain);
}

GPtrArray *
git_config_parse(const char *text, size_t length)
{
    g_autoptr(GString) plain = git_config_plain(text, length);
    if (plain == NULL)
        return NULL;

    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(git_entry_free);
    GitEntry heading = {0};
    const char *at = plain->str + (g_str_has_prefix(plain->str, "\xef\xbb\xbf") ? 3 : 0);
    while (at != NULL && *(at += strspn(at, BLANKS "\n")) != '\0') {
        if (*at == '#' || *at == ';') {
            at += strcspn(at, "\n");
        } else if (*at == '[') {
            heading.heading_start = (size_t)(at - plain->str);
            at = read_heading(at + 1, &heading);
            heading.heading_end = at != NULL ? (size_t)(at - plain->str) : 0;
        } else {
            at = read_entry(plain->str, at, &heading, entries);
        }
    }
    g_free(heading.section);
    g_free(heading.subsection);
    return at != NULL ? g_steal_pointer(&entries) : NULL;
}

GPtrArray *
git_config_read(const char *path)
{
    g_autoptr(GString) text = host_read(path, GIT_CONFIG_SIZE_MAX);
    return text != NULL ? git_config_parse(text->str, text->len) : NULL;
}

static void
append_quoted(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (; *value != '\0'; value++) {
        if (strchr("\"\\\n", *value) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(text, '"');
}

void
git_config_append(GString *text, const GitEntry *entry)
{
    g_string_append_printf(text, "[%s", entry->section);
    if (entry->subsection != NULL)
        append_quoted(g_string_append_c(text, ' '), entry->subsection);
    g_string_append_printf(text, "]\n\t%s", entry->name);
    if (entry->value != NULL)
        append_quoted(g_string_append(text, " = "), entry->value);
    g_string_append_c(text, '\n');
}

bool
git_entry_is(const GitEntry *entry, const char *section, const char *name)
{
    return g_str_equal(entry->section, section) && g_str_equal(entry->name, name);
}

char *
git_entry_key(const GitEntry *entry)
{
    if (entry->subsection == NULL)
        return g_strconcat(entry->section, ".", entry->name, NULL);
    return g_strconcat(entry->section, ".", entry->subsection, ".", entry->name, NULL);
}

static bool
skip_prefix(const char **text, const char *prefix)
{
    bool has = g_str_has_prefix(*text, prefix);
    *text += has ? strlen(prefix) : 0;
    return has;
}

char *
git_path_expand(const GitPlaces *places, const char *path)
{
    skip_prefix(&path, ":(optional)");
    if (skip_prefix(&path, "%(prefix)/"))
        return g_build_filename(*path == '/' ? "" : places->prefix, path, NULL);
    if (*path != '~')
        return g_strdup(path);

    size_t length = strcspn(path, "/");
    g_autofree char *user = g_strndup(path + 1, length - 1);
    g_autofree char *home = length > 1 ? places->find_home(user) : g_strdup(places->home);
    return home != NULL ? g_build_filename(home, path + length, NULL) : g_strdup(path);
}

char *
git_path_resolve(const GitPlaces *places, const char *path, const char *folder)
{
    g_autofree char *whole = git_path_expand(places, path);
    return g_canonicalize_filename(whole, folder);
}

bool
git_pattern_may_match(const char *pattern, const char *text, int flags)
{
    g_autoptr(GString) loose = g_string_new(pattern);
    g_string_replace(loose, "**/", "*", 0);
    return fnmatch(loose->str, text, flags) == 0;
}
