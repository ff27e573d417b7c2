#include "jail/guard/secrets/records.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/guard/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"
#include "vault/error.h"
#include "vault/lock.h"

#define FILE_NAME "masks"
#define NOWHERE "/" /* the path of a record of which only the inode counts */
#define FILE_SIZE_MAX (1U << 30)

#define WRITER_WAITS_SECONDS 30
#define READER_WAITS_SECONDS 2 /* then it reads anyway: each file is always whole */

typedef struct {
    char *path;
    char *project; /* as its heading has it; NULL for the common one */
    bool is_changed;
} RecordFile;

typedef struct Entry {
    Record record;
    RecordFile *file; /* NULL if it is only known, from a file that is not written */
    bool is_dropped;
    struct Entry *next_of_inode;
    struct Entry *next_of_path; /* if it is not away */
} Entry;

/* The files as they were read, and the changes since. */
typedef struct {
    GPtrArray *files; /* the common one, and then the launch's own if there is a launch */
    GPtrArray *entries;
    GHashTable *by_inode;
    GHashTable *by_path;
} Table;

struct Records {
    const char *common;
    char *stores;
    const char *store; /* these three are NULL if there is no launch */
    const char *project;
    const char *const *trees;
    Table *table;
    GPtrArray *changes; /* Entries that are in no Table */
};

static GMutex tables_lock; /* between a change and records_have_lift */

/* One allocation, with its strings. */
static Entry *
entry_new(const Record *record)
{
    size_t reason_size = strlen(record->reason) + 1, path_size = strlen(record->path) + 1;
    Entry *entry = g_malloc(sizeof *entry + reason_size + path_size);
    *entry = (Entry){*record};
    entry->record.reason = memcpy(entry + 1, record->reason, reason_size);
    entry->record.path = memcpy((char *)(entry + 1) + reason_size, record->path, path_size);
    return entry;
}

static void
file_free(void *file)
{
    g_free(((RecordFile *)file)->path);
    g_free(((RecordFile *)file)->project);
    g_free(file);
}

static void
table_free(Table *table)
{
    g_hash_table_unref(table->by_inode);
    g_hash_table_unref(table->by_path);
    g_ptr_array_unref(table->entries);
    g_ptr_array_unref(table->files);
    g_free(table);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

static Entry *
first_of_inode(const Table *table, guint64 inode)
{
    return g_hash_table_lookup(table->by_inode, &inode);
}

static Entry *
first_of_path(const Table *table, const char *path)
{
    return g_hash_table_lookup(table->by_path, path);
}

static void
table_add(Table *table, const Record *record, RecordFile *file)
{
    Entry *entry = entry_new(record);
    entry->file = file;
    g_ptr_array_add(table->entries, entry);
    entry->next_of_inode = first_of_inode(table, record->inode);
    g_hash_table_insert(table->by_inode, &entry->record.inode, entry);
    if (record->is_away)
        return;
    entry->next_of_path = first_of_path(table, record->path);
    g_hash_table_insert(table->by_path, (char *)entry->record.path, entry);
}

static bool
is_lift(const Record *record)
{
    return record->mask_state == MASK_STATE_LIFTED;
}

static bool
is_same_file(const Record *one, const Record *other)
{
    return one->inode == other->inode && one->born == other->born &&
           (one->born != 0 || g_str_equal(one->path, other->path) ||
            (one->modified == other->modified && one->size == other->size));
}

static Entry *
find_same(const Table *table, const Record *record)
{
    bool lifts = is_lift(record);
    for (Entry *entry = lifts ? first_of_path(table, record->path)
                              : first_of_inode(table, record->inode);
         entry != NULL; entry = lifts ? entry->next_of_path : entry->next_of_inode)
        if (!entry->is_dropped && is_lift(&entry->record) == lifts &&
            g_str_equal(entry->record.path, record->path) &&
            (lifts || is_same_file(&entry->record, record)))
            return entry;
    return NULL;
}

/* It stays in the chains, so that they can be changed while they are followed. */
static void
drop(Entry *entry)
{
    entry->is_dropped = true;
    if (entry->file != NULL)
        entry->file->is_changed = true;
}

/* Where a new record goes. */
static RecordFile *
own_file(const Records *records, const Table *table)
{
    return table->files->pdata[records->store != NULL];
}

static void
apply(const Records *records, Table *table, const Entry *change)
{
    RecordFile *file = own_file(records, table);
    for (Entry *same; (same = find_same(table, &change->record)) != NULL; drop(same))
        if (same->file != NULL && same->file->project != NULL)
            file = same->file;
    if (change->is_dropped)
        return;
    table_add(table, &change->record, file);
    file->is_changed = true;
}

static bool
is_scanned(const Records *records, const char *path)
{
    return records->trees != NULL && trees_hold(records->trees, path);
}

/* By its text alone, which is quick, and errs towards yes. */
static bool
speaks_of_trees(const Records *records, const GString *text)
{
    for (const char *const *tree = records->trees; tree != NULL && *tree != NULL; tree++) {
        g_autoptr(GString) start =
            g_string_append_uri_escaped(g_string_new(" "), *tree, "/", FALSE);
        for (const char *at = text->str; (at = strstr(at, start->str)) != NULL; at++)
            if (strchr("/\n", at[start->len]) != NULL)
                return true;
    }
    return records->trees == NULL;
}

/* A Jail's own file may have come from that project. That matters only once it is masked here. */
static void
read_inodes(const Records *records, Table *table, GString *text)
{
    char *rest = text->str;
    int version = record_parse_heading(strsep(&rest, "\n"), NULL);
    bool wants_own = records_find_unsaved_mask(records) != NULL;
    Record record;
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        char letter = g_ascii_tolower(*line);
        if ((letter != MASK_STATE_MASKED && (letter != MASK_STATE_OWN || !wants_own)) ||
            !record_parse(line, version, &record) ||
            (letter == MASK_STATE_OWN && !records_know_inode(records, record.inode)))
            continue;
        record.is_away = true;
        record.path = NOWHERE;
        table_add(table, &record, NULL);
    }
}

/* The launch's own file follows a renamed project, and takes over from the common one. */
static void
read_record(const Records *records, Table *table, RecordFile *file, Record *record)
{
    RecordFile *own = own_file(records, table);
    g_autofree char *moved = NULL;
    if (records->store != NULL && file == own && !g_str_equal(file->project, records->project) &&
        path_is_within(record->path, file->project))
        record->path = moved =
            g_build_filename(records->project, record->path + strlen(file->project), NULL);

    bool is_adopted = file->project == NULL && file != own && is_scanned(records, record->path);
    if (is_adopted || moved != NULL)
        file->is_changed = own->is_changed = true;

    /* A crash may have left it in both. */
    Entry *same = file == own && own->is_changed ? find_same(table, record) : NULL;
    if (same != NULL && same->file == own)
        drop(same);
    table_add(table, record, is_adopted ? own : file);
}

static bool
read_records(const Records *records, Table *table, RecordFile *file, GString *text, GError **error)
{
    char *rest = text->str, *project = NULL;
    bool is_text = strlen(text->str) == text->len;
    int version =
        record_parse_heading(strsep(&rest, "\n"), file->project != NULL ? &project : NULL);
    if (project != NULL) {
        g_free(file->project);
        file->project = project;
    }

    unsigned number = 1;
    bool is_sound = is_text && version != 0;
    for (char *line; is_sound && (line = strsep(&rest, "\n")) != NULL; number++) {
        Record record;
        if (*line != '\0' && (is_sound = record_parse(line, version, &record)))
            read_record(records, table, file, &record);
    }
    return is_sound ||
           fail_with(error,
                     "%s:%u: this is damaged, or from a later slop. Remove the line, or the file",
                     file->path, number);
}

static RecordFile *
add_file(Table *table, const char *path, const char *project)
{
    RecordFile file = {g_strdup(path), g_strdup(project)};
    g_ptr_array_add(table->files, g_memdup2(&file, sizeof file));
    return table->files->pdata[table->files->len - 1];
}

/* @file is NULL for another project's. */
static bool
read_file(const Records *records, Table *table, const char *path, RecordFile *file, GError **error)
{
    g_autofd int fd = host_open_own(path, O_RDONLY);
    g_autoptr(GString) text = host_read_fd(fd, FILE_SIZE_MAX);
    if (text == NULL && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (text == NULL)
        return fail_with(error, "cannot read %s: %m", path);

    if (file == NULL && !speaks_of_trees(records, text)) {
        read_inodes(records, table, text);
        return true;
    }
    return read_records(records, table, file != NULL ? file : add_file(table, path, NOWHERE), text,
                        error);
}

static Table *
table_read(const Records *records, GError **error)
{
    g_autoptr(Table) table = g_new(Table, 1);
    *table = (Table){
        g_ptr_array_new_with_free_func(file_free),
        g_ptr_array_new_with_free_func(g_free),
        g_hash_table_new(g_int64_hash, g_int64_equal),
        g_hash_table_new(g_str_hash, g_str_equal),
    };
    RecordFile *common = add_file(table, records->common, NULL), *own = NULL;
    if (records->store != NULL) {
        g_autofree char *path = g_build_filename(records->store, FILE_NAME, NULL);
        own = add_file(table, path, records->project);
    }
    if (!read_file(records, table, common->path, common, error))
        return NULL;

    g_autofd int fd = host_open_own(records->stores, O_RDONLY | O_DIRECTORY);
    g_autoptr(DIR) stores = fd >= 0 ? fdopendir(g_steal_fd(&fd)) : NULL;
    if (stores == NULL && errno != ENOENT)
        return fail_null(error, "cannot read %s: %m", records->stores);
    for (const struct dirent *entry; (entry = host_next(stores)) != NULL;) {
        g_autofree char *path = g_build_filename(records->stores, entry->d_name, FILE_NAME, NULL);
        if (!read_file(records, table, path,
                       own != NULL && g_str_equal(path, own->path) ? own : NULL, error))
            return NULL;
    }
    return g_steal_pointer(&table);
}

/* One lock for all the files, since a record may go from one to another. */
static int
take_lock(const Records *records, bool to_write)
{
    g_autofree char *path = g_build_filename(records->stores, "lock", NULL);
    g_autofd int fd = host_open_own(path, to_write ? O_RDWR | O_CREAT : O_RDONLY);
    bool is_locked = fd >= 0 && (to_write ? lock_within(fd, LOCK_EX, WRITER_WAITS_SECONDS)
                                          : lock_within(fd, LOCK_SH, READER_WAITS_SECONDS));
    return is_locked ? g_steal_fd(&fd) : -1;
}

static const Record *
find_own(const Table *table, const char *path, const struct statx *status)
{
    for (const Entry *entry = first_of_inode(table, status->stx_ino); entry != NULL;
         entry = entry->next_of_inode)
        if (!entry->is_dropped && entry->record.mask_state == MASK_STATE_OWN &&
            record_has_content(&entry->record, path, status))
            return &entry->record;
    return NULL;
}

/* A launch masks a file before it knows that another's Jail wrote it, and may be behind that one.
 */
static bool
is_outranked(const Table *stored, const Entry *change)
{
    struct statx status;
    const Record *mine = &change->record;
    if (change->is_dropped || mine->is_away || is_lift(mine) ||
        first_of_inode(stored, mine->inode) == NULL || !host_stat(mine->path, &status) ||
        !record_is_of(mine, &status))
        return false;
    return (mine->mask_state != MASK_STATE_OWN || !record_is_current(mine, &status)) &&
           find_own(stored, mine->path, &status) != NULL &&
           (mine->mask_state != MASK_STATE_OWN || find_same(stored, mine) != NULL);
}

static bool
reread(Records *records, GError **error)
{
    Table *table = table_read(records, error);
    if (table == NULL)
        return false;
    for (unsigned i = 0; i < records->changes->len; i++)
        if (!is_outranked(table, records->changes->pdata[i]))
            apply(records, table, records->changes->pdata[i]);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tables_lock);
    g_clear_pointer(&records->table, table_free);
    records->table = table;
    return true;
}

bool
records_refresh(Records *records, GError **error)
{
    G_GNUC_UNUSED g_autofd int lock = take_lock(records, false);
    return reread(records, error);
}

Records *
records_load_for(const char *common, const char *store, const char *project,
                 const char *const *trees, GError **error)
{
    g_autofree char *state = g_path_get_dirname(common);
    g_autoptr(Records) records = g_new(Records, 1);
    *records = (Records){
        .common = common,
        .stores = g_build_filename(state, STORES_FOLDER, NULL),
        .store = store,
        .project = project,
        .trees = trees,
        .changes = g_ptr_array_new_with_free_func(g_free),
    };
    return records_refresh(records, error) ? g_steal_pointer(&records) : NULL;
}

Records *
records_load(const char *common, GError **error)
{
    return records_load_for(common, NULL, NULL, NULL, error);
}

void
records_set_trees(Records *records, const char *const *trees)
{
    records->trees = trees;
}

void
records_free(Records *records)
{
    g_clear_pointer(&records->table, table_free);
    g_ptr_array_unref(records->changes);
    g_free(records->stores);
    g_free(records);
}

const char *
records_folder(const Records *records)
{
    return records->stores;
}

bool
records_know_inode(const Records *records, guint64 inode)
{
    return first_of_inode(records->table, inode) != NULL;
}

static const Record *
prefer(const Record *found, const Entry *entry)
{
    bool is_better = found == NULL || found->mask_state != MASK_STATE_MASKED;
    return is_better && !entry->is_dropped && !is_lift(&entry->record) ? &entry->record : found;
}

const Record *
records_find_file(const Records *records, const struct statx *status)
{
    const Record *found = NULL, *away = NULL;
    for (const Entry *entry = first_of_inode(records->table, status->stx_ino); entry != NULL;
         entry = entry->next_of_inode) {
        const Record **best = entry->record.is_away ? &away : &found;
        if (record_is_of(&entry->record, status))
            *best = prefer(*best, entry);
    }
    return found != NULL ? found : away;
}

const Record *
records_find_own(const Records *records, const char *path, const struct statx *status)
{
    return find_own(records->table, path, status);
}

const Record *
records_find_path(const Records *records, const char *path)
{
    const Record *found = NULL;
    for (const Entry *entry = first_of_path(records->table, path); entry != NULL;
         entry = entry->next_of_path)
        found = prefer(found, entry);
    return found;
}

const Record *
records_find_lift(const Records *records, const char *path)
{
    const Entry *entry =
        find_same(records->table, &(Record){.mask_state = MASK_STATE_LIFTED, .path = path});
    return entry != NULL ? &entry->record : NULL;
}

bool
records_have_lift(const Records *records, const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tables_lock);
    return records_find_lift(records, path) != NULL;
}

bool
records_lift_holds(const Records *records, const char *path, const struct statx *status)
{
    const Record *lift = records_find_lift(records, path);
    const Record *of_file = lift != NULL ? records_find_file(records, status) : NULL;
    return lift != NULL && (of_file == NULL || of_file->mask_state != MASK_STATE_MASKED ||
                            record_is_of(lift, status) || record_has_its_folder(lift));
}

bool
records_mask_file(const char *common, const char *path)
{
    struct statx status;
    const char *const trees[] = {path, NULL};
    g_autoptr(Records) records = records_load_for(common, NULL, NULL, trees, NULL);
    if (records == NULL || !host_stat(path, &status))
        return false; /* the guard refuses the launch */
    const Record *record = records_find_file(records, &status);
    return record != NULL && record->mask_state == MASK_STATE_MASKED &&
           !records_lift_holds(records, path, &status);
}

GPtrArray *
records_list(const Records *records, const char *folder)
{
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < records->table->entries->len; i++) {
        const Entry *entry = records->table->entries->pdata[i];
        if (prefer(NULL, entry) != NULL && path_is_within(entry->record.path, folder))
            g_ptr_array_add(list, entry_new(&entry->record));
    }
    return list;
}

bool
records_miss_a_mask(const Records *records)
{
    for (unsigned i = 0; i < records->table->entries->len; i++) {
        const Entry *entry = records->table->entries->pdata[i];
        if (!entry->is_dropped && entry->record.mask_state == MASK_STATE_MASKED &&
            (entry->record.is_away || !is_scanned(records, entry->record.path)))
            return true;
    }
    return false;
}

static void
change(Records *records, const Record *record, bool drops)
{
    Entry *entry = entry_new(record);
    entry->is_dropped = drops;
    g_ptr_array_add(records->changes, entry);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tables_lock);
    apply(records, records->table, entry);
}

void
records_put(Records *records, const Record *record)
{
    if (records->table->entries->len < RECORDS_MAX || record->mask_state == MASK_STATE_MASKED ||
        is_lift(record))
        change(records, record, false);
}

void
records_drop(Records *records, const Record *record)
{
    change(records, record, true);
}

void
records_note_place(Records *records, const char *path, const struct statx *status)
{
    for (const Entry *entry = first_of_inode(records->table, status->stx_ino); entry != NULL;
         entry = entry->next_of_inode)
        if (prefer(NULL, entry) != NULL && entry->file != NULL &&
            record_is_of(&entry->record, status) && !g_str_equal(entry->record.path, path) &&
            !record_is_in_place(&entry->record))
            records_drop(records, &entry->record);

    for (const Entry *entry = first_of_path(records->table, path); entry != NULL;
         entry = entry->next_of_path) {
        Record former = entry->record;
        former.is_away = true;
        if (prefer(NULL, entry) != NULL && !record_is_of(&former, status) &&
            (former.mask_state != MASK_STATE_MASKED || record_has_its_folder(&former)))
            records_put(records, &former);
    }
}

const Record *
records_find_unsaved_mask(const Records *records)
{
    for (unsigned i = 0; i < records->changes->len; i++) {
        const Entry *entry = records->changes->pdata[i];
        if (!entry->is_dropped && !entry->record.is_away &&
            entry->record.mask_state == MASK_STATE_MASKED)
            return &entry->record;
    }
    return NULL;
}

static int
compare_worth(const void *a, const void *b)
{
    const Record *one = *(const Record *const *)a, *other = *(const Record *const *)b;
    int masks = (other->mask_state == MASK_STATE_MASKED) - (one->mask_state == MASK_STATE_MASKED);
    return masks != 0 ? masks : (other->born > one->born) - (other->born < one->born);
}

static bool
write_file(const Records *records, RecordFile *file, GError **error)
{
    const Table *table = records->table;
    const char *project = file == own_file(records, table) ? records->project : file->project;
    g_autoptr(GString) text = g_string_new(NULL);
    record_append_heading(text, project);

    g_autoptr(GPtrArray) away = g_ptr_array_new();
    for (unsigned i = 0; i < table->entries->len; i++) {
        Entry *entry = table->entries->pdata[i];
        if (entry->file == file && !entry->is_dropped && entry->record.is_away)
            g_ptr_array_add(away, &entry->record);
        else if (entry->file == file && !entry->is_dropped)
            record_append(text, &entry->record);
    }
    g_ptr_array_sort(away, compare_worth);
    for (unsigned i = 0; i < MIN(away->len, RECORDS_AWAY_MAX); i++)
        record_append(text, away->pdata[i]);

    file->is_changed = !host_replace(file->path, text, true);
    return !file->is_changed || fail_with(error, "cannot write %s: %m", file->path);
}

/* The one that gains records comes first, so that a crash leaves a record twice, and not never. */
static bool
write_files(Records *records, GError **error)
{
    RecordFile *own = own_file(records, records->table);
    if (own->is_changed && !write_file(records, own, error))
        return false;
    for (unsigned i = 0; i < records->table->files->len; i++) {
        RecordFile *file = records->table->files->pdata[i];
        if (file->is_changed && !write_file(records, file, error))
            return false;
    }
    g_ptr_array_set_size(records->changes, 0);
    return true;
}

static int
begin_writing(Records *records, GError **error)
{
    if (records->store == NULL)
        g_mkdir_with_parents(records->stores, 0700);
    g_autofd int lock = take_lock(records, true);
    if (lock < 0)
        return fail_negative(error, "cannot lock %s/lock: %m", records->stores);
    return reread(records, error) ? g_steal_fd(&lock) : -1;
}

bool
records_save(Records *records, GError **error)
{
    if (records->changes->len == 0 && !own_file(records, records->table)->is_changed)
        return true;
    g_autofd int lock = begin_writing(records, error);
    return lock >= 0 && write_files(records, error);
}

/* A lift also counts for a file that is yet to come. */
static bool
is_of_use(const Record *record)
{
    g_autofree char *folder = g_path_get_dirname(record->path);
    return is_lift(record) ? host_type(folder) == S_IFDIR : record_is_in_place(record);
}

/* @leaving is a file whose records join the common one, or NULL. */
static bool
tidy(const char *common, const char *leaving, GError **error)
{
    const char *const no_trees[] = {NULL};
    g_autoptr(Records) records = records_load_for(common, NULL, NULL, no_trees, error);
    g_autofd int lock = records != NULL ? begin_writing(records, error) : -1;
    if (lock < 0)
        return false;

    Table *table = records->table;
    RecordFile *file = own_file(records, table);
    if (leaving != NULL)
        read_file(records, table, leaving, file, NULL); /* as much of it as is sound */
    for (unsigned i = 0, count = table->entries->len; i < count; i++) {
        Entry *entry = table->entries->pdata[i];
        Record record = entry->record;
        file->is_changed |= entry->file == file;
        if (entry->file != file || is_of_use(&record))
            continue;
        drop(entry);
        record.is_away = true;
        record.path = NOWHERE;
        if (record.mask_state == MASK_STATE_MASKED || record.mask_state == MASK_STATE_OWN)
            table_add(table, &record, file);
    }
    return write_files(records, error);
}

/* 0.1.0 kept the scans' caches in one folder, and had its lock beside the common file. */
static void
remove_leftovers(const char *common)
{
    g_autofree char *lock = g_strconcat(common, ".lock", NULL);
    g_autofree char *state = g_path_get_dirname(common);
    g_autofree char *scans = g_build_filename(state, "scans", NULL);
    g_autoptr(DIR) folder = host_list(scans);
    for (const struct dirent *entry; (entry = host_next(folder)) != NULL;)
        unlinkat(dirfd(folder), entry->d_name, 0);
    rmdir(scans);
    unlink(lock);
}

bool
records_tidy(const char *common, GError **error)
{
    remove_leftovers(common);
    return access(common, F_OK) < 0 || tidy(common, NULL, error);
}

bool
records_hand_on(const char *store, GError **error)
{
    g_autofree char *common = g_canonicalize_filename("../../" FILE_NAME, store);
    g_autofree char *leaving = g_build_filename(store, FILE_NAME, NULL);
    return access(leaving, F_OK) < 0 || tidy(common, leaving, error);
}
