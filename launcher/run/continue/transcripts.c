#include "launcher/run/continue/transcripts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy.h"
#include "vault/error.h"

#define TOO_LARGE "the conversation has more than %d MiB, and is not copied. Start a new one."

static void
transcript_free(void *data)
{
    Transcript *file = data;
    g_free(file->path);
    if (file->text != NULL)
        g_string_free(file->text, TRUE);
    g_free(file);
}

GPtrArray *
transcripts_new(void)
{
    return g_ptr_array_new_with_free_func(transcript_free);
}

static Transcript *
add(GPtrArray *files, const char *path, gint64 changed, GString *text)
{
    Transcript *file = g_new(Transcript, 1);
    *file = (Transcript){g_strdup(path), changed, text};
    g_ptr_array_add(files, file);
    return file;
}

/* After a failure at @path. What is gone, or is a link or the like, is passed over. */
static bool
pass_over(const char *path, GError **error)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
           fail_with(error, "cannot read ./%s: %m", path);
}

/* Counts the @names that it sees. */
static bool
collect(GPtrArray *files, int store, const char *below, unsigned depth, unsigned *names,
        GError **error)
{
    g_autoptr(DIR) folder = host_list_below(store, below);
    if (folder == NULL)
        return pass_over(below, error);
    for (const struct dirent *entry; (entry = host_next(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(below, entry->d_name, NULL);
        struct statx status;
        if (++*names > TRANSCRIPTS_NAMES_MAX)
            return fail_with(error, "the conversations have more than %d files. Remove old ones.",
                             TRANSCRIPTS_NAMES_MAX);
        if (entry->d_type == DT_DIR && depth > 0 &&
            !collect(files, store, path, depth - 1, names, error))
            return false;
        if (entry->d_type != DT_REG)
            continue;
        if (host_stat_below(dirfd(folder), entry->d_name, &status))
            add(files, path, host_nanoseconds(status.stx_mtime), NULL);
        else if (!pass_over(path, error))
            return false;
    }
    return true;
}

static int
latest_first(const void *one, const void *other)
{
    gint64 first = (*(Transcript *const *)one)->changed;
    gint64 second = (*(Transcript *const *)other)->changed;
    return (first < second) - (first > second);
}

GPtrArray *
transcripts_list(int store, const char *below, unsigned depth, GError **error)
{
    g_autoptr(GPtrArray) files = transcripts_new();
    if (store >= 0 && !collect(files, store, below, depth, &(unsigned){0}, error))
        return NULL;
    g_ptr_array_sort(files, latest_first);
    return g_steal_pointer(&files);
}

/* With a second name, it may be any other file. */
static bool
is_plain(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
}

Transcript *
transcripts_read(GPtrArray *files, int store, const char *path, GError **error)
{
    size_t total = files->len > 0 ? ((const Transcript *)files->pdata[files->len - 1])->total : 0;
    g_autofd int fd = host_open_below(store, path, O_RDONLY);
    if (fd >= 0 && !is_plain(fd))
        return fail_null(error, "%s is a hard link or the like. Put a plain copy in its place.",
                         path);
    GString *text = host_read_fd(fd, TRANSCRIPTS_SIZE_MAX - total);
    if (text == NULL)
        return errno == EFBIG ? fail_null(error, TOO_LARGE, TRANSCRIPTS_SIZE_MAX >> 20)
                              : fail_null(error, "cannot read %s: %m", path);

    Transcript *file = add(files, path, 0, text);
    file->total = total + text->len;
    const char *last = memrchr(text->str, '\n', text->len);
    if (g_str_has_suffix(path, ".jsonl"))
        g_string_truncate(text, last != NULL ? (size_t)(last - text->str) + 1 : 0);
    return file;
}

/* g_string_replace would stop at a NUL, and take quadratic time. */
bool
transcript_replace(Transcript *file, const char *before, const char *after, GError **error)
{
    g_autoptr(GString) old = g_steal_pointer(&file->text);
    file->text = g_string_sized_new(old->len);
    const char *rest = old->str;
    const char *end = rest + old->len;
    for (const char *found;
         (found = memmem(rest, (size_t)(end - rest), before, strlen(before))) != NULL;
         rest = found + strlen(before)) {
        g_string_append(g_string_append_len(file->text, rest, found - rest), after);
        if (file->text->len > TRANSCRIPTS_SIZE_MAX)
            return fail_with(error, TOO_LARGE, TRANSCRIPTS_SIZE_MAX >> 20);
    }
    g_string_append_len(file->text, rest, end - rest);
    return true;
}

/* Sets @fd, and the @length of what is there. */
static TranscriptMatch
open_and_compare(const Transcript *file, int store, int *fd, size_t *length)
{
    *fd = store >= 0 ? host_open_below(store, file->path, O_RDWR | O_APPEND) : -1;
    if (*fd < 0)
        return store < 0 || errno == ENOENT ? TRANSCRIPT_MISSING : TRANSCRIPT_OTHER;

    g_autoptr(GString) there = is_plain(*fd) ? host_read_fd(*fd, TRANSCRIPTS_SIZE_MAX) : NULL;
    if (there == NULL || memcmp(there->str, file->text->str, MIN(there->len, file->text->len)) != 0)
        return TRANSCRIPT_OTHER;
    *length = there->len;
    if (there->len >= file->text->len)
        return there->len == file->text->len ? TRANSCRIPT_SAME : TRANSCRIPT_AHEAD;
    return TRANSCRIPT_BEHIND;
}

TranscriptMatch
transcript_compare(const Transcript *file, int store)
{
    g_autofd int fd = -1;
    return open_and_compare(file, store, &fd, &(size_t){0});
}

/* What a kill leaves of this is still the start of the file, so the next try finishes it. */
static bool
append(int fd, const GString *text, size_t length)
{
    errno = ENOSPC;
    if (write(fd, text->str + length, text->len - length) == (ssize_t)(text->len - length))
        return true;
    int cause = errno;
    if (ftruncate(fd, (off_t)length) == 0)
        errno = cause;
    return false;
}

bool
transcript_put(const Transcript *file, int store)
{
    g_autofd int fd = -1;
    size_t length = 0;
    TranscriptMatch match = open_and_compare(file, store, &fd, &length);
    if (match == TRANSCRIPT_BEHIND)
        return append(fd, file->text, length);
    errno = EEXIST;
    if (match != TRANSCRIPT_MISSING)
        return match != TRANSCRIPT_OTHER;

    g_autofree char *above = g_path_get_dirname(file->path);
    g_autofd int folder = host_make_folders(store, above, 0700);
    const char *name = strrchr(file->path, '/') + 1;
    fd = folder >= 0 ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    return fd >= 0 && append(fd, file->text, 0);
}
