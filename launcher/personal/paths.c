#include "launcher/personal/values.h"

#include <string.h>
#include <unistd.h>

static char *
expand_home(const char *path, const char *home)
{
    return *path == '~' ? g_strconcat(home, path + 1, NULL) : g_strdup(path);
}

GStrv
personal_list_paths(const char *text, const char *home)
{
    static const char *const homes[] = {"${HOME}", "$HOME", "{env:HOME}"};
    g_autoptr(GString) plain = g_string_new(text);
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++)
        g_string_replace(plain, homes[i], "~", 0);
    g_string_replace(plain, "~\"/", "~/", 0);
    g_string_replace(plain, "file://", " ", 0);

    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (const char *at = plain->str; (at = strpbrk(at, "/~")) != NULL;) {
        int before = at > plain->str ? at[-1] : ' ';
        size_t length =
            strcspn(at, before == '"' || before == '\'' ? "\"'\n" : " \t\r\n\"';&|<>(){}`,");
        g_autofree char *word = g_strndup(at, length);
        g_autofree char *path = expand_home(word, home);
        if (strchr(" \t\n\"'=(`@", before) != NULL && (*at == '/' || at[1] == '/'))
            g_strv_builder_add(paths, path);
        at += strcspn(word, " ");
    }
    return g_strv_builder_end(paths);
}

/* A backslash may escape a space. */
GStrv
personal_list_imports(const char *text, const char *path, const char *home)
{
    g_autofree char *folder = g_path_get_dirname(path != NULL ? path : "/");
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "@$HOME/", "@~/", 0);
    g_string_replace(plain, "\\ ", "\1", 0);

    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (const char *at = plain->str; (at = strchr(at, '@')) != NULL;) {
        bool starts_word = at == plain->str || g_ascii_isspace(at[-1]);
        at++;
        g_autofree char *word = g_strdelimit(g_strndup(at, strcspn(at, " \t\r\n#")), "\1", ' ');
        at += strlen(word);
        bool is_at_home = g_str_has_prefix(word, "~/");
        g_autofree char *import =
            g_canonicalize_filename(word + (is_at_home ? 2 : 0), is_at_home ? home : folder);
        if (starts_word && (path != NULL || is_at_home || *word == '/'))
            g_strv_builder_add(paths, import);
    }
    return g_strv_builder_end(paths);
}

typedef struct {
    const Part *part;
    const char *folder;
    const char *home;
    PathFound *found;
    void *data;
} PathSearch;

/* @text is a path if it looks like one, or if there is such a file. A pattern stands for the folder
 * that it starts with. Returns its absolute form, or NULL. */
static char *
take_whole(const PathSearch *search, const Spot *spot, const char *text)
{
    text += g_str_has_prefix(text, "file://") ? strlen("file://") : 0;
    g_autofree char *spelled = expand_home(text, search->home);
    g_autofree char *path = g_canonicalize_filename(spelled, search->folder);
    g_autofree char *start = g_strndup(path, strcspn(path, "*?"));
    if (strlen(start) < strlen(path))
        *strrchr(start, '/') = '\0';
    if (*text == '\0' || strchr("!+-", *text) != NULL || *start == '\0' ||
        (strchr("/~.", *text) == NULL &&
         (g_str_equal(start, search->folder) || access(start, F_OK) < 0)))
        return NULL;
    search->found(spot, start, true, search->data);
    return *text != '/' && *text != '~' ? g_steal_pointer(&path) : NULL;
}

/* opencode's {file:PATH}. */
static gboolean
take_substitution(const GMatchInfo *match, GString *result, void *data)
{
    const void **both = data;
    g_autofree char *text = g_match_info_fetch(match, 1);
    g_autofree char *path = take_whole(both[0], both[1], text);
    g_string_append_printf(result, "{file:%s}", path != NULL ? path : text);
    return FALSE;
}

static Visit
find_paths(const Spot *spot, void *data)
{
    const PathSearch *search = data;
    const char *text = json_string_value(spot->value);
    if (is_among(spot->key, search->part->restrictions) || is_among(spot->name, VALUE_ALLOWED))
        return VISIT_PASS;
    if (text == NULL)
        return VISIT_ENTER;

    g_autofree char *absolute = NULL;
    g_autofree char *pair = g_strconcat(spot->key, "=", text, NULL);
    if (strstr(text, "{file:") != NULL) {
        g_autoptr(GRegex) pattern = g_regex_new("\\{file:([^}]+)\\}", 0, 0, NULL);
        absolute = g_regex_replace_eval(pattern, text, -1, 0, 0, take_substitution,
                                        (const void *[]){search, spot}, NULL);
    } else if (is_among(spot->key, search->part->paths) || is_among(pair, search->part->paths)) {
        absolute = take_whole(search, spot, text);
    } else if (*text == '/' && strchr(text, ' ') != NULL && access(text, F_OK) == 0) {
        search->found(spot, text, false, search->data);
    } else if (strchr(text, '/') != NULL) {
        g_auto(GStrv) paths = personal_list_paths(text, search->home);
        for (char **path = paths; *path != NULL; path++)
            search->found(spot, *path, false, search->data);
    }
    if (absolute != NULL)
        json_string_set(spot->value, absolute);
    return VISIT_PASS;
}

void
personal_find_paths(json_t *tree, const Part *part, const char *folder, const char *home,
                    PathFound *found, void *data)
{
    format_visit(tree, find_paths, &(PathSearch){part, folder, home, found, data});
}
