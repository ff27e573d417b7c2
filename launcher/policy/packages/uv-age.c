#include "launcher/policy/packages/uv-age.h"

#include <string.h>

#include "jail/sys/host.h"
#include "launcher/policy/packages/notes.h"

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
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(list, i), "url")), url) == 0)
            first = json_array_get(list, i);
    if (json_object_get(first, "exclude-newer") != NULL ||
        g_strcmp0(json_string_value(json_object_get(first, "format")), "flat") == 0)
        return;

    json_t *entry = json_pack(
        "{so ss sb sb ss}", "name", json_sprintf(UV_ENTRY "%zu", json_array_size(list)), "url", url,
        "explicit", true, "default", false, "exclude-newer", G_STRINGIFY(AGE_DAYS) " days");
    json_object_update_missing(entry, first);
    json_array_insert_new(list, 0, entry);
}

json_t *
uv_find_young(const char *lock)
{
    g_autoptr(GDateTime) then = age_cutoff();
    g_autofree char *cutoff = g_date_time_format(then, "%FT%T");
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
        const char *last = json_string_value(json_object_get(young, name->str));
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
uv_find_looked_up(const json_t *young, DIR *cache, const char *cutoff)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(cutoff != NULL ? cutoff : "", NULL);
    if (then == NULL || json_object_size(young) == 0)
        return json_object();
    gint64 start = g_date_time_to_unix(then) * G_USEC_PER_SEC + g_date_time_get_microsecond(then) +
                   AGE_DAYS * G_TIME_SPAN_DAY;
    PageSearch search = {young, json_object(), CLAMP(start, 0, g_get_real_time()) * 1000};
    find_pages(&search, cache, 0);
    return search.found;
}
