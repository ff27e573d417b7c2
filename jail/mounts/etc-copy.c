#include "jail/mounts/etc-copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/mounts/etc-rules.h"
#include "jail/policy/secret-rules.h"
#include "jail/policy/secret-values.h"
#include "jail/sys/host.h"

#define DEPTH_MAX 16
#define FILE_SIZE_MAX (8 << 20)
#define FOLDER_ENTRIES_MAX 5000
#define COPY_SIZE_MAX (128 << 20)
#define FINE_GRAIN (20 * G_TIME_SPAN_MILLISECOND) /* of a file's times */
#define COARSE_GRAIN (2 * G_TIME_SPAN_SECOND)

#define LEFT_OUT_HEADING                                                                           \
    "# slop left these out. To bring one in, the user launches with: --ro PATH\n"

typedef struct {
    const GString *order;
    int target;
    GString *stamps;
    GString *left_out;
    size_t size;
    const char *top;
} Copy;

Stamp
etc_copy_stamp(const struct stat *status)
{
    return (Stamp){status->st_dev, status->st_ino, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
}

/* What has only just changed may change again under the same time, so its Stamp never fits. */
static void
add_stamp(Copy *copy, const char *path, const struct stat *status)
{
    const struct timespec *changed = &status->st_ctim;
    gint64 age = g_get_real_time() - changed->tv_sec * G_USEC_PER_SEC - changed->tv_nsec / 1000;
    bool is_fresh = ABS(age) <= (changed->tv_nsec != 0 ? FINE_GRAIN : COARSE_GRAIN);
    Stamp stamp = is_fresh ? (Stamp){0} : etc_copy_stamp(status);
    g_string_append_len(copy->stamps, (const char *)&stamp, sizeof stamp);
    g_string_append_len(copy->stamps, path, (gssize)strlen(path) + 1);
}

static bool
is_ordered(const Copy *copy, const char *key, const char *path)
{
    for (const char *named = NULL; (named = conf_next(copy->order, key, named)) != NULL;)
        if (g_str_equal(named, path) || g_str_equal(named, copy->top))
            return true;
    return false;
}

/* In these three, what is there already has been ordered, and stays. */
static bool
put_folder(const Copy *copy, const char *path)
{
    return copy->target < 0 || mkdirat(copy->target, path, 0755) == 0 || errno == EEXIST;
}

static bool
put_link(const Copy *copy, const char *path, const char *text)
{
    return copy->target < 0 || symlinkat(text, copy->target, path) == 0 || errno == EEXIST;
}

static bool
put_file(const Copy *copy, const char *path, mode_t mode, const char *bytes, size_t length)
{
    if (copy->target < 0)
        return true;
    g_autofd int file = openat(copy->target, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return errno == EEXIST;
    errno = ENOSPC;
    return write(file, bytes, length) == (ssize_t)length;
}

static bool
note(Copy *copy, const char *path, const char *reason)
{
    g_autofree char *plain = g_strescape(path, NULL);
    g_string_append_printf(copy->left_out, "/%s\t%s\n", plain, reason);
    return true;
}

static bool
close_off(Copy *copy, const char *path, const char *reason)
{
    return note(copy, path, reason) && put_link(copy, path, GUARD_CLOSED_FILE);
}

/* As the rules know it. */
static const char *
below_top(const Copy *copy, const char *path)
{
    return path + strlen(copy->top) + 1;
}

static bool
copy_file(Copy *copy, int folder, const char *name, const char *path, mode_t mode)
{
    g_autoptr(GString) text = host_read_below(folder, name, FILE_SIZE_MAX);
    if (text == NULL || (copy->size += text->len) > COPY_SIZE_MAX)
        return close_off(copy, path, "it is too large, or cannot be read");

    g_autoptr(GString) whole = g_string_new_len(text->str, (gssize)text->len);
    const char *reason = etc_rules_filter(name, etc_rules_know(below_top(copy, path)), text);
    if (reason != NULL)
        return close_off(copy, path, reason);
    if (!g_string_equal(text, whole))
        note(copy, path, "in part: comments or values that may be a password");
    return put_file(copy, path, mode & 0755, text->str, text->len);
}

static bool copy_entry(Copy *copy, int folder, const char *name, const char *path, int depth);

static int
compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool
copy_folder(Copy *copy, int parent, const char *name, const char *path, int depth)
{
    g_autoptr(DIR) folder = host_list_below(parent, name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry;
         names->len <= FOLDER_ENTRIES_MAX && (entry = host_next(folder)) != NULL;)
        g_ptr_array_add(names, g_strdup(entry->d_name));
    if (folder == NULL || names->len > FOLDER_ENTRIES_MAX || depth > DEPTH_MAX)
        return close_off(copy, path, "it is too large, or cannot be read");
    if (depth > 0 && g_ptr_array_find_with_equal_func(names, ".git", g_str_equal, NULL))
        return close_off(copy, path, "a project");

    g_ptr_array_sort(names, compare_names);
    bool done = put_folder(copy, path);
    for (unsigned i = 0; done && i < names->len; i++) {
        g_autofree char *below = g_build_filename(path, names->pdata[i], NULL);
        done = copy_entry(copy, dirfd(folder), names->pdata[i], below, depth + 1);
    }
    return done;
}

static bool
copy_link(Copy *copy, int folder, const char *name, const char *path)
{
    char text[PATH_MAX] = "";
    return readlinkat(folder, name, text, sizeof text - 1) < 0 || put_link(copy, path, text);
}

/* A link cannot change but by being replaced, which changes its folder. */
static bool
copy_entry(Copy *copy, int folder, const char *name, const char *path, int depth)
{
    struct stat status;
    if (is_ordered(copy, ETC_FOLDER, path) || is_ordered(copy, ETC_FILE, path) ||
        is_ordered(copy, ETC_LINK, path) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    const char *kind = etc_rules_find_kind(below_top(copy, path));
    if (kind != NULL)
        return note(copy, path, kind);
    if (is_ordered(copy, ETC_DENIED, path))
        return close_off(copy, path, "it is denied, or holds credentials");
    if (S_ISLNK(status.st_mode))
        return copy_link(copy, folder, name, path);
    const char *reason = etc_rules_judge_name(below_top(copy, path));
    if (reason != NULL)
        return close_off(copy, path, reason);

    add_stamp(copy, path, &status);
    mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    if ((status.st_mode & needed) != needed)
        return close_off(copy, path, "not every user may read it");
    if (S_ISDIR(status.st_mode))
        return copy_folder(copy, folder, name, path, depth);
    return S_ISREG(status.st_mode) ? copy_file(copy, folder, name, path, status.st_mode)
                                   : close_off(copy, path, "it is no plain file");
}

static bool
put_parents(const Copy *copy, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_str_equal(parent, ".") || (put_parents(copy, parent) && put_folder(copy, parent));
}

static bool
put_ordered(const Copy *copy, const char *key)
{
    for (const char *path = NULL; (path = conf_next(copy->order, key, path)) != NULL;) {
        const char *text = conf_next(copy->order, ETC_CONTENT, path);
        if (!put_parents(copy, path) ||
            !(g_str_equal(key, ETC_FOLDER) ? put_folder(copy, path)
              : g_str_equal(key, ETC_LINK) ? put_link(copy, path, text)
                                           : put_file(copy, path, 0644, text, strlen(text))))
            return false;
    }
    return true;
}

static bool
copy_top(Copy *copy)
{
    g_autofree char *path = g_strconcat("/", copy->top, NULL);
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, 0) < 0)
        return copy->target < 0;
    add_stamp(copy, copy->top, &status);
    return put_parents(copy, copy->top) && copy_folder(copy, AT_FDCWD, path, copy->top, 0);
}

bool
etc_copy(const GString *order, int folder, GString *stamps, GString *left_out)
{
    rules_init(order);
    values_expect_bulk();
    Copy copy = {order, folder, stamps, left_out};
    if (!put_ordered(&copy, ETC_FOLDER) || !put_ordered(&copy, ETC_FILE) ||
        !put_ordered(&copy, ETC_LINK))
        return false;
    while ((copy.top = conf_next(order, ETC_TOP, copy.top)) != NULL)
        if (!copy_top(&copy))
            return false;
    g_autofree char *list = g_strconcat(LEFT_OUT_HEADING, left_out->str, NULL);
    return put_file(&copy, ETC_LEFT_OUT, 0644, list, strlen(list));
}
