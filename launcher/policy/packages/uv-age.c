#include "launcher/policy/packages/uv-age.h"

#include <string.h>

#include "jail/policy.h"

#define LOCK_SIZE_MAX (64 << 20)
#define YOUNG_MAX 10000
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "-"
#define NAMED "name = \""
#define UPLOADED "upload-time = \""
#define TIME_LENGTH strlen("2000-01-01T00:00:00")

/* An index's page is at simple-vN/pypi/NAME.rkyv, or simple-vN/index/HASH/NAME.rkyv. */
#define CACHE_DEPTH_MAX 3
#define CACHE_ENTRIES_MAX 100000

void
uv_age_index(json_t *tree, const char *url)
{
    if (url == NULL)
        return;
    json_t *list = format_member(tree, "index", json_array), *first = NULL;
    for (size_t i = json_array_size(list); i-- > 0;)
        if (g_strcmp0(format_text(json_array_get(list, i), "url"), url) == 0)
            first = json_array_get(list, i);
    if (json_object_get(first, "exclude-newer") != NULL ||
        g_strcmp0(format_text(first, "format"), "flat") == 0)
        return;

    json_t *entry = json_pack(
        "{so ss sb sb ss}", "name", json_sprintf(UV_ENTRY "%zu", json_array_size(list)), "url", url,
        "explicit", true, "default", false, "exclude-newer", G_STRINGIFY(AGE_DAYS) " days");
    json_object_update_missing(entry, first);
    json_array_insert_new(list, 0, entry);
}

bool
uv_is_entry(const json_t *index)
{
    return is_among(format_text(index, "name"), UV_ENTRY "*");
}

/* Empty if there is none. */
static GString *
read_project_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    GString *text = host_read(path, LOCK_SIZE_MAX);
    return text != NULL ? text : g_string_new(NULL);
}

void
uv_age_users_indexes(json_t *tree, const char *project, bool is_mirror)
{
    g_autoptr(GString) lock = read_project_file(project, "uv.lock");
    if (strstr(lock->str, "\n" UV_OWN) != NULL)
        return;
    for (const char *at = lock->str; (at = strstr(at, "{ registry = ")) != NULL;)
        is_mirror |= !g_str_has_prefix(at += strlen("{ registry = "), "\"" PYPI);

    json_auto_t *own = json_copy(json_object_get(tree, "index"));
    for (size_t i = 0; i < json_array_size(own); i++)
        uv_age_index(tree, format_text(json_array_get(own, i), "url"));
    uv_age_index(tree, is_mirror ? format_text(tree, "index-url") : PYPI);
}

json_t *
uv_find_young(const char *lock)
{
    g_autofree char *cutoff = age_cutoff("%FT%T");
    json_t *young = json_object();
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t length; *lock != '\0'; lock += length + (lock[length] != '\0')) {
        length = strcspn(lock, "\n");
        if (strncmp(lock, NAMED, strlen(NAMED)) == 0) {
            const char *start = lock + strlen(NAMED);
            g_string_append_len(g_string_truncate(name, 0), start,
                                (gssize)MIN(strspn(start, NAME_CHARACTERS), NAME_LENGTH_MAX));
        }
        const char *time = memmem(lock, length, UPLOADED, strlen(UPLOADED));
        const char *last = format_text(young, name->str);
        if (time == NULL || name->len == 0 || json_object_size(young) >= YOUNG_MAX)
            continue;
        time += strlen(UPLOADED);
        if (strncmp(time, last != NULL ? last : cutoff, TIME_LENGTH) >= 0)
            json_object_set_new(young, name->str, json_stringn(time, strnlen(time, TIME_LENGTH)));
    }
    return young;
}

typedef struct {
    const json_t *young;
    json_t *found;
    gint64 since; /* in nanoseconds */
    unsigned entries;
} PageSearch;

static void
find_pages(PageSearch *search, DIR *folder, int depth)
{
    for (const struct dirent *entry;
         search->entries++ < CACHE_ENTRIES_MAX && (entry = host_next(folder)) != NULL;) {
        g_autofree char *name = g_strndup(entry->d_name, strcspn(entry->d_name, "."));
        struct statx status;
        if (entry->d_type == DT_DIR && depth < CACHE_DEPTH_MAX &&
            (depth > 0 || g_str_has_prefix(name, "simple-"))) {
            g_autoptr(DIR) below = host_list_below(dirfd(folder), entry->d_name);
            find_pages(search, below, depth + 1);
        } else if (json_object_get(search->young, name) != NULL &&
                   host_stat_below(dirfd(folder), entry->d_name, &status) &&
                   host_nanoseconds(status.stx_mtime) >= search->since) {
            json_object_set(search->found, name, json_true());
        }
    }
}

json_t *
uv_find_looked_up(const json_t *young, const char *path, DIR *cache, const char *cutoff)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(cutoff != NULL ? cutoff : "", NULL);
    if (then == NULL || json_object_size(young) == 0)
        return json_object();
    gint64 start = g_date_time_to_unix(then) * G_USEC_PER_SEC + g_date_time_get_microsecond(then) +
                   AGE_DAYS * G_TIME_SPAN_DAY;
    PageSearch search = {young, json_object(), CLAMP(start, 0, g_get_real_time()) * 1000};
    struct statx status;
    if (host_stat(path, &status) && host_nanoseconds(status.stx_mtime) >= search.since)
        find_pages(&search, cache, 0);
    return search.found;
}

/* Whether the user's @tree, or the project in @folder, sets an age or an exemption of its own. */
static bool
has_own_age(const json_t *tree, const char *folder)
{
    size_t i;
    json_t *index;
    json_array_foreach(json_object_get(tree, "index"), i, index)
        if (json_object_get(index, UV_OWN) != NULL && !uv_is_entry(index))
            return true;
    g_autoptr(GString) manifest = read_project_file(folder, "pyproject.toml");
    g_autoptr(GString) settings = read_project_file(folder, "uv.toml");
    return strstr(manifest->str, UV_OWN) != NULL || strstr(settings->str, UV_OWN) != NULL;
}

/* A young release that came from git was not looked up on an index, and the wrapper has noted those
 * that it let in. */
void
uv_check_lock(GString *found, const char *folder, const char *notes, const json_t *tree,
              const char *cutoff, const char *cache)
{
    g_autoptr(GString) lock = read_project_file(folder, "uv.lock");
    json_auto_t *young = uv_find_young(lock->str);
    if (strstr(lock->str, UPLOADED) == NULL || has_own_age(tree, folder))
        return;
    bool has_exemption = strstr(lock->str, "\n[options.exclude-newer-package]") != NULL;
    if (has_exemption && notes_have(notes, TOPIC_EXEMPTED, "uv", "-"))
        g_string_append_printf(found, TOPIC_LEFT " uv - %s\n", folder);
    if (has_exemption || strstr(lock->str, "\n" UV_OWN) != NULL ||
        notes_have(notes, TOPIC_ADMITTED, "uv", "-") ||
        notes_have(notes, TOPIC_UNAGED, "uv", "-") || notes_have(notes, TOPIC_UNDATED, "uv", "-"))
        return;

    g_autoptr(DIR) pages = host_list(cache);
    g_autofree char *path = g_build_filename(folder, "uv.lock", NULL);
    json_auto_t *chosen = uv_find_looked_up(young, path, pages, cutoff);
    const char *name;
    json_t *value;
    json_object_foreach(chosen, name, value)
        if (!notes_have(notes, TOPIC_ADMITTED, "uv", name))
            g_string_append_printf(found, TOPIC_YOUNG " uv %s %s\n", name, folder);
}
