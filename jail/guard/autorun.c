#include "jail/guard/autorun.h"

#include <fcntl.h>
#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define FILES_MAX 100000
#define SHOWN_MAX 20
#define COMPARED_SIZE_MAX (1U << 20)
#define KEPT_BYTES_MAX (16U << 20) /* a file after that counts as changed if it is touched */

/* A file as it was at the start. Its content is kept, which is far quicker than to hash it. */
typedef struct {
    char *stamp;
    GString *content; /* or NULL */
} Before;

/* husky writes these again whenever it makes git use them, and until then they are idle. */
static const char *const husky_files[] = {
    "applypatch-msg",
    "commit-msg",
    "h",
    "husky.sh",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    NULL,
};

static GHashTable *names;
static GSList *folder_marks; /* "/NAME/" */
static GSList *paths;
static GPtrArray *changed;
static GTree *files; /* a path to its Before, or to NULL */

void
autorun_init(void)
{
    names = g_hash_table_new(g_str_hash, g_str_equal);
    changed = g_ptr_array_new_with_free_func(g_free);
    files = g_tree_new((GCompareFunc)strcmp);
    for (const char **pattern = guard_conf.autorun; *pattern != NULL; pattern++) {
        if (g_str_has_suffix(*pattern, "/"))
            folder_marks = g_slist_prepend(folder_marks, g_strconcat("/", *pattern, NULL));
        else
            g_hash_table_add(names, (void *)*pattern);
    }
}

void
autorun_add_path(const char *path)
{
    paths = g_slist_prepend(paths, g_strdup(path));
}

/* What follows the innermost folder in @path where agents keep a worktree; or @path. */
static const char *
skip_worktrees(const char *path)
{
    static const char *const homes[] = {"/" GUARD_WORKTREES "/", "/.claude/worktrees/",
                                        "/.gemini/worktrees/"};
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
        const char *home = strstr(path, homes[i]);
        const char *rest = home != NULL ? strchr(home + strlen(homes[i]), '/') : NULL;
        if (rest != NULL)
            return skip_worktrees(rest);
    }
    return path;
}

static bool
is_named_by_git(const char *path)
{
    g_autofree char *own =
        path_is_within(path, guard_conf.project)
            ? g_strconcat(guard_conf.project, skip_worktrees(path + strlen(guard_conf.project)),
                          NULL)
            : g_strdup(path);
    for (const GSList *item = paths; item != NULL; item = item->next)
        if (path_is_within(own, item->data) || path_is_within(path, item->data))
            return true;
    return false;
}

bool
autorun_matches(const char *folder, const char *name)
{
    if (g_hash_table_contains(names, name))
        return true;
    if (paths == NULL && name[0] != '.' && strstr(folder, "/.") == NULL)
        return false;

    /* The project may itself lie in such a folder. A link in one's place counts too. */
    g_autofree char *path = g_strconcat(folder, "/", name, "/", NULL);
    const View *view = views_find(folder);
    const char *rest = view != NULL ? skip_worktrees(path + strlen(view->source)) : "";
    for (const GSList *item = folder_marks; item != NULL; item = item->next)
        if (strstr(rest, item->data) != NULL)
            return true;
    return paths != NULL && is_named_by_git(path);
}

/* All that a tool can tell of the file, with a letter for its kind; or NULL. The caller owns it. */
static GString *
content_of(const char *path)
{
    struct statx status;
    g_autofd int fd = host_open(path, O_RDONLY);
    GString *text = host_stat_below(fd, "", &status) ? host_read_fd(fd, COMPARED_SIZE_MAX) : NULL;
    if (text != NULL)
        return g_string_append_c(text, status.stx_mode & S_IXUSR ? 'x' : '-');
    g_autofree char *target = host_read_link(path);
    return target != NULL ? g_string_append_c(g_string_new(target), 'l') : NULL;
}

static bool
has_content(const char *path, const GString *content)
{
    g_autoptr(GString) own = content != NULL ? content_of(path) : NULL;
    return own != NULL && g_string_equal(own, content);
}

/* Whether it lies in another checkout, and is just what the project has in that place, or had. A
 * change of the project's own is reported for itself. */
static bool
equals_counterpart(const char *path)
{
    g_autofree char *top = g_path_get_dirname(path);
    for (; *top != '\0' && views_find(top) != NULL && !g_str_equal(top, guard_conf.project);
         *strrchr(top, '/') = '\0') {
        g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
        g_autofree char *other = g_build_filename(guard_conf.project, path + strlen(top), NULL);
        g_autofree char *folder = g_path_get_dirname(other);
        if (host_type(dot_git) == 0 || !autorun_matches(folder, basename(other)))
            continue;

        const Before *before = g_tree_lookup(files, other);
        g_autoptr(GString) now = content_of(other);
        g_autofree char *theirs = host_read_link(other);
        g_autofree char *target = host_read_link(path);
        g_autofree char *like =
            target != NULL && path_is_within(target, top)
                ? g_build_filename(guard_conf.project, target + strlen(top), NULL)
                : NULL;
        return has_content(path, now) || (before != NULL && has_content(path, before->content)) ||
               (like != NULL && g_strcmp0(like, theirs) == 0);
    }
    return false;
}

static bool
is_idle(const char *path)
{
    const char *name = basename(path);
    g_autofree char *folder = g_path_get_dirname(path);
    return g_str_equal(name, ".gitignore") ||
           (g_str_has_suffix(folder, "/.husky/_") && g_strv_contains(husky_files, name) &&
            !is_named_by_git(path));
}

char *
autorun_stamp(const char *path)
{
    struct statx status;
    return host_stat(path, &status) ? g_strdup_printf("%llu %" G_GINT64_FORMAT, status.stx_ino,
                                                      host_nanoseconds(status.stx_ctime))
                                    : NULL;
}

static Before *
before_new(const char *path)
{
    static size_t bytes;
    Before *before = g_new(Before, 1);
    before->stamp = autorun_stamp(path);
    before->content = bytes < KEPT_BYTES_MAX ? content_of(path) : NULL;
    bytes += before->content != NULL ? before->content->len : 0;
    return before;
}

void
autorun_note(const char *path, bool at_start)
{
    if (g_tree_nnodes(files) >= FILES_MAX)
        report_warning(
            "too many files that the host runs by itself have changed to keep track of.");
    else if (!g_tree_lookup_extended(files, path, NULL, NULL))
        g_tree_insert(files, g_strdup(path), at_start ? before_new(path) : NULL);
}

void
autorun_note_changed(const char *path)
{
    if (changed->len < FILES_MAX && !equals_counterpart(path))
        g_ptr_array_add(changed, g_strdup(path));
}

void
autorun_report_changed(void)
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
note_if_changed(void *path, void *value, void *unused)
{
    const Before *before = value != NULL ? value : &(Before){0};
    g_autofree char *now = autorun_stamp(path);
    if (now != NULL && g_strcmp0(now, before->stamp) != 0 && host_type(path) != S_IFDIR &&
        !has_content(path, before->content) && !is_idle(path))
        autorun_note_changed(path);
    return FALSE;
}

void
autorun_report(void)
{
    g_tree_foreach(files, note_if_changed, NULL);
    autorun_report_changed();
}
