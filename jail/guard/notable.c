#include "jail/guard/notable.h"

#include <string.h>

#include "jail/fs/path.h"
#include "jail/gate/brief.h"
#include "jail/guard/host.h"
#include "jail/guard/report.h"
#include "jail/guard/view.h"

#define FILES_MAX 100000
#define SHOWN_MAX 20
#define COMPARED_SIZE_MAX (1U << 20)

static GHashTable *names;
static GSList *folder_marks; /* "/NAME/" */
static GSList *paths;
static const char *project;
static GPtrArray *changed;
static GTree *files; /* a path to its stamp at the start, or to NULL */

void
notable_init(const GString *orders)
{
    project = brief_get(orders, ORDER_PROJECT);
    names = g_hash_table_new(g_str_hash, g_str_equal);
    changed = g_ptr_array_new_with_free_func(g_free);
    files = g_tree_new((GCompareFunc)strcmp);
    for (const char *pattern = NULL;
         (pattern = brief_next(orders, ORDER_NOTABLE, pattern)) != NULL;) {
        if (g_str_has_suffix(pattern, "/"))
            folder_marks = g_slist_prepend(folder_marks, g_strconcat("/", pattern, NULL));
        else
            g_hash_table_add(names, (void *)pattern);
    }
}

void
notable_add_path(const char *path)
{
    paths = g_slist_prepend(paths, g_strdup(path));
}

/* For a file in one of the agent's worktrees, the project's own; or NULL. The caller owns it. */
static char *
counterpart_of(const char *path)
{
    const char *mark = path_is_within(path, project)
                           ? strstr(path + strlen(project), "/" GUARD_WORKTREES "/")
                           : NULL;
    const char *rest = mark != NULL ? strchr(mark + strlen("/" GUARD_WORKTREES "/"), '/') : NULL;
    return rest != NULL ? g_strconcat(project, rest, NULL) : NULL;
}

static bool
equals_counterpart(const char *path)
{
    g_autofree char *other = counterpart_of(path);
    g_autoptr(GString) theirs = other != NULL ? host_read(other, COMPARED_SIZE_MAX) : NULL;
    g_autoptr(GString) own = theirs != NULL ? host_read(path, COMPARED_SIZE_MAX) : NULL;
    return own != NULL && g_string_equal(own, theirs);
}

bool
notable_matches(const char *folder, const char *name)
{
    if (g_hash_table_contains(names, name))
        return true;
    if (paths == NULL && name[0] != '.' && strstr(folder, "/.") == NULL)
        return false;

    /* The project may itself lie in such a folder. A link in one's place counts too. */
    g_autofree char *path = g_strconcat(folder, "/", name, "/", NULL);
    const View *view = views_find(folder);
    for (const GSList *item = folder_marks; view != NULL && item != NULL; item = item->next)
        if (strstr(path + strlen(view->source), item->data) != NULL)
            return true;
    g_autofree char *counterpart = counterpart_of(path);
    for (const GSList *item = paths; item != NULL; item = item->next)
        if (path_is_within(counterpart != NULL ? counterpart : path, item->data))
            return true;
    return false;
}

char *
notable_stamp(const char *path)
{
    struct statx status;
    return host_stat(path, &status) ? g_strdup_printf("%llu %" G_GINT64_FORMAT, status.stx_ino,
                                                      host_nanoseconds(status.stx_ctime))
                                    : NULL;
}

void
notable_note(const char *path, bool at_start)
{
    if (g_tree_nnodes(files) >= FILES_MAX)
        report_warning(
            "too many files that the host runs by itself have changed to keep track of.");
    else if (!g_tree_lookup_extended(files, path, NULL, NULL))
        g_tree_insert(files, g_strdup(path), at_start ? notable_stamp(path) : NULL);
}

void
notable_note_changed(const char *path)
{
    if (changed->len < FILES_MAX && !equals_counterpart(path))
        g_ptr_array_add(changed, g_strdup(path));
}

void
notable_report_changed(void)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(changed->len, SHOWN_MAX); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (const char *)changed->pdata[i]);
    if (changed->len > SHOWN_MAX)
        g_string_append_printf(list, " and %u more", changed->len - SHOWN_MAX);
    if (changed->len > 0)
        report_warning(
            "these changed during the launch, and your own tools act on them by themselves; read them first: %s",
            list->str);
    g_ptr_array_set_size(changed, 0);
}

static gboolean
note_if_changed(void *path, void *before, void *unused)
{
    g_autofree char *now = notable_stamp(path);
    if (now != NULL && g_strcmp0(now, before) != 0 && host_type(path) != S_IFDIR)
        notable_note_changed(path);
    return FALSE;
}

void
notable_report(void)
{
    g_tree_foreach(files, note_if_changed, NULL);
    notable_report_changed();
}
