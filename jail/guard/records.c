#include "jail/guard/records.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "jail/error.h"
#include "jail/fs/path.h"
#include "jail/guard/host.h"

#define HEADING "slop-masks 1"
#define FILE_SIZE_MAX (1U << 30)
#define LOCK_TRIES 2000
#define LOCK_RETRY_MICROSECONDS 5000

enum {
    FIELD_STANDING,
    FIELD_INODE,
    FIELD_BORN,
    FIELD_MODIFIED,
    FIELD_SIZE,
    FIELD_REASON,
    FIELD_PATH,
    FIELD_COUNT
};

struct Records {
    const char *file;
    GHashTable *by_path;  /* owns them */
    GHashTable *by_inode; /* a number to a GPtrArray of them */
    GHashTable *changed;  /* paths */
};

static void
record_free(void *data)
{
    Record *record = data;
    g_free(record->reason);
    g_free(record->path);
    g_free(record);
}

static void
take_out(Records *records, const char *path)
{
    Record *record = g_hash_table_lookup(records->by_path, path);
    if (record != NULL)
        g_ptr_array_remove_fast(g_hash_table_lookup(records->by_inode, &record->inode), record);
    g_hash_table_remove(records->by_path, path);
}

static void
put_in(Records *records, const Record *model)
{
    Record *record = g_memdup2(model, sizeof *model);
    record->reason = g_strdup(model->reason);
    record->path = g_strdup(model->path);
    take_out(records, record->path);
    g_hash_table_insert(records->by_path, record->path, record);
    if (!g_hash_table_contains(records->by_inode, &record->inode))
        g_hash_table_insert(records->by_inode, g_memdup2(&record->inode, sizeof record->inode),
                            g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(records->by_inode, &record->inode), record);
}

static bool
read_line(Records *records, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", -1);
    if (g_strv_length(fields) != FIELD_COUNT || strlen(fields[FIELD_STANDING]) != 1 ||
        strchr("mtol", fields[FIELD_STANDING][0]) == NULL)
        return false;

    g_autofree char *reason = g_uri_unescape_string(fields[FIELD_REASON], NULL);
    g_autofree char *path = g_uri_unescape_string(fields[FIELD_PATH], NULL);
    if (reason == NULL || path == NULL || path[0] != '/')
        return false;
    put_in(records, &(Record){(Standing)fields[FIELD_STANDING][0],
                              g_ascii_strtoull(fields[FIELD_INODE], NULL, 10),
                              g_ascii_strtoll(fields[FIELD_BORN], NULL, 10),
                              g_ascii_strtoll(fields[FIELD_MODIFIED], NULL, 10),
                              g_ascii_strtoull(fields[FIELD_SIZE], NULL, 10), reason, path});
    return true;
}

Records *
records_load(const char *file, GError **error)
{
    g_autoptr(Records) records = g_new(Records, 1);
    *records = (Records){
        file,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, record_free),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                              (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_autofd int fd = host_open_own(file, O_RDONLY);
    g_autoptr(GString) text = host_read_fd(fd, FILE_SIZE_MAX);
    if (text == NULL && errno == ENOENT)
        return g_steal_pointer(&records);
    if (text == NULL) {
        g_set_error(error, JAIL_ERROR, 0, "cannot read %s: %m", file);
        return NULL;
    }

    char *rest = text->str;
    unsigned number = 1;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL; number++) {
        if (number == 1 ? !g_str_equal(line, HEADING)
                        : *line != '\0' && !read_line(records, line)) {
            g_set_error(
                error, JAIL_ERROR, 0,
                "%s:%u: this is damaged, or from a later slop. Remove the line, or the file", file,
                number);
            return NULL;
        }
    }
    return g_steal_pointer(&records);
}

void
records_free(Records *records)
{
    g_hash_table_unref(records->by_inode);
    g_hash_table_unref(records->by_path);
    g_hash_table_unref(records->changed);
    g_free(records);
}

static gint64
birth_of(const struct statx *status)
{
    return status->stx_mask & STATX_BTIME ? host_nanoseconds(status->stx_btime) : 0;
}

bool
record_is_current(const Record *record, const struct statx *status)
{
    return record->inode == status->stx_ino && record->born == birth_of(status) &&
           record->modified == host_nanoseconds(status->stx_mtime) &&
           record->size == status->stx_size;
}

/* An inode's number alone is soon another file's. */
bool
record_is_of(const Record *record, const struct statx *status)
{
    return record->born != 0 ? record->inode == status->stx_ino && record->born == birth_of(status)
                             : record_is_current(record, status);
}

bool
records_know_inode(const Records *records, guint64 inode)
{
    return g_hash_table_contains(records->by_inode, &inode);
}

const Record *
records_find_file(const Records *records, const struct statx *status)
{
    const Record *found = NULL;
    const GPtrArray *list = g_hash_table_lookup(records->by_inode, &(guint64){status->stx_ino});
    for (unsigned i = 0; list != NULL && i < list->len; i++)
        if (record_is_of(list->pdata[i], status) &&
            (found == NULL || found->standing != STANDING_MASKED))
            found = list->pdata[i];
    return found;
}

const Record *
records_find_path(const Records *records, const char *path)
{
    return g_hash_table_lookup(records->by_path, path);
}

GStrv
records_list(const Records *records, const char *folder)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    GHashTableIter iter;
    void *path;
    for (g_hash_table_iter_init(&iter, records->by_path);
         g_hash_table_iter_next(&iter, &path, NULL);)
        if (path_is_within(path, folder))
            g_strv_builder_add(paths, path);
    return g_strv_builder_end(paths);
}

void
records_put(Records *records, Standing standing, const char *path, const struct statx *status,
            const char *reason)
{
    const Record *before = records_find_path(records, path);
    if (before != NULL
            ? before->standing == standing && record_is_current(before, status)
            : g_hash_table_size(records->by_path) >= RECORDS_MAX && standing != STANDING_MASKED)
        return;

    g_hash_table_add(records->changed, g_strdup(path));
    put_in(records, &(Record){standing, status->stx_ino, birth_of(status),
                              host_nanoseconds(status->stx_mtime), status->stx_size, (char *)reason,
                              (char *)path});
}

void
records_drop(Records *records, const char *path)
{
    g_autofree char *copy = g_strdup(path);
    if (records_find_path(records, copy) == NULL)
        return;
    take_out(records, copy);
    g_hash_table_add(records->changed, g_steal_pointer(&copy));
}

static int
take_lock(const char *file)
{
    g_autofree char *path = g_strconcat(file, ".lock", NULL);
    g_autofd int fd = host_open_own(path, O_RDWR | O_CREAT);
    for (int tries = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return -1;
        g_usleep(LOCK_RETRY_MICROSECONDS);
    }
    return g_steal_fd(&fd);
}

/* To a second launch in a project, what the first one's Jail writes seems to come from the host. */
static bool
outranks(const Record *stored, const Record *mine)
{
    return stored != NULL && mine != NULL && mine->standing == STANDING_MASKED &&
           (stored->standing == STANDING_LIFTED ||
            (stored->standing == STANDING_OWN && stored->inode == mine->inode &&
             stored->born == mine->born && stored->modified >= mine->modified));
}

static void
append_line(void *path, void *value, void *text)
{
    const Record *record = value;
    g_autofree char *reason = g_uri_escape_string(record->reason, NULL, FALSE);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_string_append_printf(text,
                           "%c %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
                           " %" G_GUINT64_FORMAT " %s %s\n",
                           (char)record->standing, record->inode, record->born, record->modified,
                           record->size, reason, escaped);
}

bool
records_save(Records *records, GError **error)
{
    if (g_hash_table_size(records->changed) == 0)
        return true;

    g_autofd int lock = take_lock(records->file);
    if (lock < 0)
        g_set_error(error, JAIL_ERROR, 0, "cannot lock %s: %m", records->file);
    g_autoptr(Records) stored = lock >= 0 ? records_load(records->file, error) : NULL;
    if (stored == NULL)
        return false;

    GHashTableIter iter;
    void *path;
    for (g_hash_table_iter_init(&iter, records->changed);
         g_hash_table_iter_next(&iter, &path, NULL);) {
        const Record *mine = records_find_path(records, path);
        if (mine == NULL)
            take_out(stored, path);
        else if (!outranks(records_find_path(stored, path), mine))
            put_in(stored, mine);
    }

    g_autoptr(GString) text = g_string_new(HEADING "\n");
    g_hash_table_foreach(stored->by_path, append_line, text);
    if (!host_replace(records->file, text, true)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot write %s: %m", records->file);
        return false;
    }
    g_hash_table_remove_all(records->changed);
    return true;
}
