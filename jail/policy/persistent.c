#include "jail/policy/persistent.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "vault/error.h"
#include "vault/lock.h"

#define HEADING "slop-whitelist 1"
#define LOCK_SECONDS 5

enum {
    FIELD_VERDICT,
    FIELD_ENTRY,
    FIELD_EXPIRY,
    FIELD_SCOPE,
    FIELD_COUNT
};

static void
persistent_free(void *data)
{
    Persistent *item = data;
    g_free(item->entry);
    g_free(item->scope);
    g_free(item);
}

static bool
read_line(GPtrArray *list, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", -1);
    if (g_strv_length(fields) != FIELD_COUNT)
        return false;

    Persistent item = {.denies = g_str_equal(fields[FIELD_VERDICT], "deny")};
    g_autofree char *entry = whitelist_normal_form(fields[FIELD_ENTRY], NULL);
    g_autofree char *scope = g_uri_unescape_string(fields[FIELD_SCOPE], NULL);
    if (entry == NULL || scope == NULL ||
        !(item.denies || g_str_equal(fields[FIELD_VERDICT], "allow")) ||
        !(g_str_equal(fields[FIELD_EXPIRY], "-") ||
          g_ascii_string_to_signed(fields[FIELD_EXPIRY], 10, 1, G_MAXINT64, &item.expiry, NULL)))
        return false;

    if (item.expiry == 0 || item.expiry > g_get_real_time() / G_TIME_SPAN_SECOND) {
        item.entry = g_steal_pointer(&entry);
        item.scope = g_str_equal(scope, "-") ? NULL : g_steal_pointer(&scope);
        g_ptr_array_add(list, g_memdup2(&item, sizeof item));
    }
    return true;
}

GPtrArray *
persistent_load(const char *path, GError **error)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(persistent_free);
    g_autofree char *text = NULL;
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return g_steal_pointer(&list);
    size_t length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    if (strlen(text) != length) /* the denials after it would be lost */
        return fail_null(error, "%s is damaged: it holds a NUL. Correct it, or remove it.", path);

    g_auto(GStrv) lines =
        g_strsplit(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text, "\n", -1);
    for (unsigned i = 0; lines[i] != NULL; i++) {
        const char *line = g_strstrip(lines[i]);
        if (i == 0 ? !g_str_equal(line, HEADING) : *line != '\0' && !read_line(list, line))
            return fail_null(
                error,
                "%s:%u: this is damaged, or from a later slop. Correct the line, or remove the file.",
                path, i + 1);
    }
    return g_steal_pointer(&list);
}

bool
persistent_applies(const Persistent *item, const char *scope)
{
    return item->scope == NULL || g_strcmp0(item->scope, scope) == 0;
}

bool
persistent_apply(const GPtrArray *list, const char *scope, Whitelist *whitelist, gint64 *expiry,
                 GError **error)
{
    *expiry = 0;
    for (unsigned i = 0; i < list->len; i++) {
        const Persistent *item = list->pdata[i];
        if (!persistent_applies(item, scope))
            continue;
        if (!(item->denies ? whitelist_deny : whitelist_add)(whitelist, item->entry, error))
            return false;
        if (item->expiry != 0 && (*expiry == 0 || item->expiry < *expiry))
            *expiry = item->expiry;
    }
    return true;
}

PersistentChange *
persistent_begin(const char *path, GError **error)
{
    g_autofree char *lock = g_strconcat(path, ".lock", NULL);
    g_autoptr(PersistentChange) change = g_new(PersistentChange, 1);
    *change = (PersistentChange){path, open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
    if (change->lock < 0 || !lock_within(change->lock, LOCK_EX, LOCK_SECONDS))
        return fail_null(error, "cannot lock %s: %m", lock);
    change->list = persistent_load(path, error);
    return change->list != NULL ? g_steal_pointer(&change) : NULL;
}

bool
persistent_commit(const PersistentChange *change, GError **error)
{
    if (change->list->len > PERSISTENT_ENTRIES_MAX)
        return fail_with(error, "%d hosts can be listed. Remove some, or use wildcards.",
                         PERSISTENT_ENTRIES_MAX);

    g_autoptr(GString) text = g_string_new(HEADING "\n");
    for (unsigned i = 0; i < change->list->len; i++) {
        const Persistent *item = change->list->pdata[i];
        g_autofree char *expiry = g_strdup_printf("%" G_GINT64_FORMAT, item->expiry);
        g_autofree char *scope =
            g_uri_escape_string(item->scope != NULL ? item->scope : "-", "/", FALSE);
        g_string_append_printf(text, "%s %s %s %s\n", item->denies ? "deny" : "allow", item->entry,
                               item->expiry != 0 ? expiry : "-", scope);
    }
    return g_file_set_contents_full(change->path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

void
persistent_change_free(PersistentChange *change)
{
    g_clear_fd(&change->lock, NULL);
    g_clear_pointer(&change->list, g_ptr_array_unref);
    g_free(change);
}

void
persistent_put(PersistentChange *change, const Persistent *item)
{
    Persistent copy = {g_strdup(item->entry), g_strdup(item->scope), item->expiry, item->denies};
    persistent_drop(change, copy.entry, copy.scope);
    g_ptr_array_add(change->list, g_memdup2(&copy, sizeof copy));
}

bool
persistent_drop(PersistentChange *change, const char *entry, const char *scope)
{
    unsigned before = change->list->len;
    for (unsigned i = before; i-- > 0;) {
        const Persistent *item = change->list->pdata[i];
        if (g_str_equal(item->entry, entry) && g_strcmp0(item->scope, scope) == 0)
            g_ptr_array_remove_index(change->list, i);
    }
    return change->list->len < before;
}
