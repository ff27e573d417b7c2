#include "jail/guard/secrets/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"

#define STATX_WANTED (STATX_BASIC_STATS | STATX_BTIME)
#define FOLDERS_MAX 256 /* descriptors, of open claims */

#define CHECK_MICROSECONDS 10000
#define HELD_CHECK_MICROSECONDS 1000000
#define OPENING_MICROSECONDS 2000000 /* how long a thread that never sleeps may be in its open */
#define PENDING_MICROSECONDS 1000000

typedef struct {
    guint64 device;
    guint64 inode;
} FileId;

typedef struct {
    gint64 born;
    gint64 modified;
    guint64 size;
} Version;

typedef struct {
    FileId id; /* zero until the file has been made */
    ClaimKind kind;
    Version first; /* as the Jail found it, unless that was the Jail's too */
    Version last;
    gint64 opened; /* monotonic */

    /* While it is open. */
    GList *link;
    int folder; /* or -1 */
    char *name;
    pid_t thread;      /* that may still be in the open; or 0 */
    unsigned holders;  /* descriptors, when they were last counted */
    bool is_for_times; /* the Jail is only setting those */
    bool is_touched;   /* it has begun to set them */
    bool was_missed;   /* by one count, which can happen to a descriptor that is handed on */
} Claim;

/* The closes that inotify is yet to tell of, for one name. It tells of two in a row as one. */
typedef struct {
    unsigned count;
    gint64 opened;
    FileId renamed; /* the file, if it has been renamed since, and when */
    gint64 renamed_at;
} PendingCloses;

static GMutex lock;
static GCond news;
static GHashTable *claims; /* by their FileId */
static GQueue open_ones;
static GSList *unmade; /* open ones that are not in @claims yet */
static GHashTable *pending;
static unsigned folder_count;
static bool checks_often;

static FileId
file_id_of(const struct statx *status)
{
    return (FileId){makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino};
}

static unsigned
hash_id(const void *id)
{
    return (unsigned)((const FileId *)id)->inode;
}

static gboolean
are_equal(const void *a, const void *b)
{
    const FileId *one = a, *other = b;
    return one->device == other->device && one->inode == other->inode;
}

/* The mode of a descriptor's link is that of its open. */
static void
count_descriptors(GHashTable *counts, int processes, const char *process)
{
    g_autofree char *path = g_strconcat(process, "/fd", NULL);
    g_autoptr(DIR) links = host_list_below(processes, path);
    for (const struct dirent *entry; (entry = host_next(links)) != NULL;) {
        struct stat link;
        struct statx status;
        if (statx(dirfd(links), entry->d_name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO,
                  &status) < 0 ||
            !S_ISREG(status.stx_mode) ||
            fstatat(dirfd(links), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
            !(link.st_mode & S_IWUSR))
            continue;
        FileId id = file_id_of(&status);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &id));
        g_hash_table_insert(counts, g_memdup2(&id, sizeof id), GUINT_TO_POINTER(count + 1));
    }
}

/* For each plain file that the Jail has open for writing, by how many descriptors. The caller owns
 * the table. */
static GHashTable *
count_holders(void)
{
    GHashTable *counts = g_hash_table_new_full(hash_id, are_equal, g_free, NULL);
    g_autoptr(DIR) processes = host_list_below(AT_FDCWD, "/proc");
    for (const struct dirent *entry; (entry = host_next(processes)) != NULL;)
        if (g_ascii_isdigit(entry->d_name[0]))
            count_descriptors(counts, dirfd(processes), entry->d_name);
    return counts;
}

/* The file says "running", or in which call the thread sleeps. */
static bool
is_past_open(pid_t thread)
{
    char text[16] = "";
    g_autofd int fd = calls_open_proc(thread, O_RDONLY, "syscall");
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return errno == ENOENT || errno == ESRCH;

    char *end;
    long number = strtol(text, &end, 10);
#ifdef SYS_open
    if (number == SYS_open || number == SYS_creat)
        return false;
#endif
    return end != text && number != SYS_openat && number != SYS_openat2;
}

static Version
version_of(const struct statx *status)
{
    return (Version){host_birth(status), host_nanoseconds(status->stx_mtime), status->stx_size};
}

static bool
has_version(const struct statx *status, Version version)
{
    Version now = version_of(status);
    return now.born == version.born && now.modified == version.modified && now.size == version.size;
}

static void
release_folder(Claim *claim)
{
    folder_count -= claim->folder >= 0;
    g_clear_fd(&claim->folder, NULL);
    g_clear_pointer(&claim->name, g_free);
}

static void
close_claim(Claim *claim)
{
    if (claim->link != NULL)
        g_queue_delete_link(&open_ones, g_steal_pointer(&claim->link));
    release_folder(claim);
    claim->holders = 0;
    claim->is_for_times = claim->is_touched = false;
}

static void
claim_free(void *claim)
{
    close_claim(claim);
    g_free(claim);
}

static gboolean
is_closed_before(void *id, void *value, void *time)
{
    const Claim *claim = value;
    return claim->link == NULL && claim->opened <= *(const gint64 *)time;
}

static void
add(Claim *claim, const struct statx *status)
{
    static gint64 half_time;
    if (g_hash_table_size(claims) == CLAIMS_MAX / 2)
        half_time = g_get_monotonic_time();
    if (g_hash_table_size(claims) >= CLAIMS_MAX) {
        g_hash_table_foreach_remove(claims, is_closed_before, &half_time);
        half_time = g_get_monotonic_time();
    }
    claim->id = file_id_of(status);
    claim->last = version_of(status);
    g_hash_table_replace(claims, &claim->id, claim);
}

static bool
stat_named(const Claim *claim, struct statx *status)
{
    return claim->folder >= 0 && statx(claim->folder, claim->name, 0, STATX_WANTED, status) == 0 &&
           S_ISREG(status->stx_mode);
}

/* Every function starts with this, so a new file is known by its inode before it can be renamed. */
static GMutexLocker *
begin(void)
{
    GMutexLocker *locker = g_mutex_locker_new(&lock);
    if (claims == NULL) {
        claims = g_hash_table_new_full(hash_id, are_equal, NULL, claim_free);
        pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    }
    for (GSList **item = &unmade; *item != NULL;) {
        struct statx status;
        if (stat_named((*item)->data, &status)) {
            add((*item)->data, &status);
            *item = g_slist_delete_link(*item, *item);
        } else {
            item = &(*item)->next;
        }
    }
    return locker;
}

static Claim *
find(const struct statx *status)
{
    FileId id = file_id_of(status);
    Claim *claim = g_hash_table_lookup(claims, &id);
    return claim != NULL && claim->last.born == version_of(status).born ? claim : NULL;
}

static bool
covers(const Claim *claim, const struct statx *status)
{
    if (claim == NULL || claim->link == NULL)
        return claim != NULL && has_version(status, claim->last);
    return !claim->is_for_times || claim->last.size == status->stx_size;
}

static void
look_again(Claim *claim)
{
    struct statx status;
    if (stat_named(claim, &status) && find(&status) == claim && covers(claim, &status))
        claim->last = version_of(&status);
}

static void
end(Claim *claim)
{
    if (claim->id.inode == 0) {
        unmade = g_slist_remove(unmade, claim);
        claim_free(claim);
        return;
    }
    look_again(claim);
    close_claim(claim);
}

/* Ends the claims whose close inotify does not report: the open failed, the folder is not
 * watched, or the event was merged or lost. Notes whether any needs another look soon. */
static void
expire(gint64 before)
{
    gint64 began = g_get_monotonic_time();
    bool any_is_due = false, any_is_unheld = false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    for (const GList *item = open_ones.head; item != NULL; item = item->next) {
        Claim *claim = item->data;
        if (claim->thread != 0 && claim->opened < before &&
            (claim->opened < began - OPENING_MICROSECONDS || is_past_open(claim->thread)))
            claim->thread = 0;
        any_is_due |= claim->opened < before && (claim->holders == 0 || !checks_often);
    }
    g_clear_pointer(&locker, g_mutex_locker_free);
    g_autoptr(GHashTable) held = any_is_due ? count_holders() : NULL;

    locker = begin();
    for (GList *item = open_ones.head, *next; item != NULL; item = next) {
        Claim *claim = item->data;
        next = item->next;
        if (held != NULL && claim->opened < before) {
            claim->holders = GPOINTER_TO_UINT(g_hash_table_lookup(held, &claim->id));
            if (claim->holders > 0)
                claim->thread = 0;
            bool is_missed = claim->holders == 0 && claim->thread == 0;
            if (is_missed && claim->was_missed) {
                end(claim);
                continue;
            }
            claim->was_missed = is_missed;
        }
        any_is_unheld |= claim->holders == 0;
    }
    checks_often = any_is_unheld;
}

static void *
expire_for_ever(void *unused)
{
    for (;;) {
        g_mutex_lock(&lock);
        while (open_ones.length == 0)
            g_cond_wait(&news, &lock);
        if (!checks_often)
            g_cond_wait_until(&news, &lock, g_get_monotonic_time() + HELD_CHECK_MICROSECONDS);
        g_mutex_unlock(&lock);

        g_usleep(CHECK_MICROSECONDS);
        expire(g_get_monotonic_time() - CHECK_MICROSECONDS);
    }
    return NULL;
}

static void
open_claim(Claim *claim, const JailCall *call)
{
    static GThread *checker;
    if (checker == NULL)
        checker = g_thread_new(NULL, expire_for_ever, NULL);

    close_claim(claim);
    for (GList *item = open_ones.head; folder_count >= FOLDERS_MAX; item = item->next) {
        look_again(item->data);
        release_folder(item->data);
    }
    claim->folder = fcntl(call->target.folder, F_DUPFD_CLOEXEC, 0);
    folder_count += claim->folder >= 0;
    claim->name = g_strdup(call->target.name);
    claim->opened = g_get_monotonic_time();
    claim->thread = call->thread;
    claim->was_missed = false;
    g_queue_push_tail(&open_ones, claim);
    claim->link = open_ones.tail;

    if (!checks_often)
        g_cond_signal(&news);
    checks_often = true;
}

static char *
key_of(const CallTarget *target)
{
    struct statx folder = {0};
    statx(target->folder, "", AT_EMPTY_PATH, STATX_INO, &folder);
    FileId id = file_id_of(&folder);
    return g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %s", id.device, id.inode,
                           target->name);
}

/* After a while, no more are to come than the Jail has descriptors. */
static unsigned
count_pending(const char *key, const Claim *claim)
{
    const PendingCloses *entry = g_hash_table_lookup(pending, key);
    if (entry == NULL || entry->opened > g_get_monotonic_time() - PENDING_MICROSECONDS)
        return entry != NULL ? entry->count : 0;
    return MIN(entry->count, claim != NULL && claim->link != NULL ? MAX(claim->holders, 1) : 0);
}

static void
expect_close(const CallTarget *target, const Claim *claim)
{
    char *key = key_of(target);
    PendingCloses entry = {count_pending(key, claim) + 1, g_get_monotonic_time()};
    if (g_hash_table_size(pending) >= CLAIMS_MAX)
        g_hash_table_remove_all(pending);
    g_hash_table_insert(pending, key, g_memdup2(&entry, sizeof entry));
}

/* It is about to be masked, or tracked. */
static bool
holds_secret(const CallTarget *target)
{
    if (rules_judge_name(target->name) != NULL)
        return true;
    g_autofree char *buffer = g_malloc(RULES_CONTENT_MAX);
    ssize_t length = rules_read(target->folder, target->name, 0, buffer);
    return length < 0 || rules_judge_content(target->name, buffer, (size_t)length) != NULL;
}

static Claim *
claim_new(ClaimKind kind)
{
    return g_memdup2(&(Claim){.kind = kind, .folder = -1}, sizeof(Claim));
}

static void
note_creation(const JailCall *call)
{
    if (!(call->flags & O_CREAT) || faccessat(call->target.folder, ".", W_OK, 0) < 0)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *claim = claim_new(CLAIM_WHOLE);
    if (call->flags & O_ACCMODE)
        expect_close(&call->target, NULL);
    open_claim(claim, call);
    unmade = g_slist_prepend(unmade, claim);
}

static void
note_open(const JailCall *call, const struct statx *status)
{
    const CallTarget *target = &call->target;
    if ((call->flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) || !(call->flags & O_ACCMODE) ||
        (call->flags & (O_DIRECTORY | O_PATH)) ||
        faccessat(target->folder, target->name, W_OK, 0) < 0)
        return;

    bool is_emptied = (call->flags & O_TRUNC) || status->stx_size == 0;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *claim = find(status);
    expect_close(target, claim);
    if (!covers(claim, status)) {
        g_clear_pointer(&locker, g_mutex_locker_free);
        if (!is_emptied && holds_secret(target))
            return;
        locker = begin();
        claim = claim_new(CLAIM_CHANGED);
        claim->first = version_of(status);
        add(claim, status);
    }
    if (is_emptied && claim->kind != CLAIM_WHOLE) {
        claim->kind = CLAIM_WHOLE;
        claim->first = version_of(status);
    }
    open_claim(claim, call);
}

/* A thread that calls again is past its open. */
static void
note_return(pid_t thread)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *latest = g_queue_peek_tail(&open_ones);
    if (latest != NULL && latest->thread == thread)
        latest->thread = 0;
}

static void
note_rename_or_touch(const JailCall *call, const struct statx *status)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *claim = find(status);
    if (!covers(claim, status) || (claim->link == NULL && call->kind == CALL_RENAME))
        return;

    bool is_for_times = claim->link == NULL || claim->is_for_times;
    claim->last = version_of(status);
    open_claim(claim, call);
    claim->is_for_times = is_for_times;
    claim->is_touched = call->kind == CALL_TOUCH;

    g_autofree char *key = call->kind == CALL_RENAME ? key_of(&call->source) : NULL;
    PendingCloses *entry = key != NULL ? g_hash_table_lookup(pending, key) : NULL;
    if (entry != NULL)
        *entry = (PendingCloses){entry->count, entry->opened, claim->id, claim->opened};
}

void
claims_note_call(const JailCall *call)
{
    note_return(call->thread);
    if (call->kind != CALL_OPEN && call->kind != CALL_RENAME && call->kind != CALL_TOUCH)
        return;

    struct statx status;
    const CallTarget *file = call->kind == CALL_RENAME ? &call->source : &call->target;
    if (statx(file->folder, file->name, 0, STATX_WANTED, &status) < 0) {
        if (errno == ENOENT && call->kind == CALL_OPEN)
            note_creation(call);
        return;
    }
    if (S_ISREG(status.stx_mode))
        (call->kind == CALL_OPEN ? note_open : note_rename_or_touch)(call, &status);
}

/* A close that is told under the file's former name came before the rename. */
static void
note_last_close(const char *key)
{
    const PendingCloses *entry = g_hash_table_lookup(pending, key);
    Claim *claim = entry != NULL ? g_hash_table_lookup(claims, &entry->renamed) : NULL;
    if (claim != NULL && claim->opened == entry->renamed_at)
        close_claim(claim);
    g_hash_table_remove(pending, key);
}

void
claims_note_close(const char *path)
{
    struct statx status;
    g_autofd int folder = host_open_parent(path);
    g_autofree char *key = key_of(&(CallTarget){folder, basename(path)});

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *claim = host_stat(path, &status) ? find(&status) : NULL;
    unsigned count = count_pending(key, claim);
    if (count > 1) {
        ((PendingCloses *)g_hash_table_lookup(pending, key))->count = count - 1;
        return;
    }
    note_last_close(key);
    if (claim != NULL && claim->is_for_times && count == 0) {
        g_hash_table_remove(claims, &claim->id);
        return;
    }
    if (claim == NULL || claim->link == NULL || (count == 0 && claim->holders == 0))
        return;

    /* If the Jail still has it open, this close was the host's. */
    bool was_long_open =
        claim->holders > 0 || host_nanoseconds(status.stx_ctime) / 1000 - g_get_real_time() >
                                  claim->opened - g_get_monotonic_time() + CHECK_MICROSECONDS / 2;
    g_autoptr(GHashTable) held = was_long_open ? count_holders() : NULL;
    FileId id = claim->id;
    if (held != NULL && g_hash_table_contains(held, &id)) {
        g_hash_table_remove(claims, &id);
        return;
    }
    claim->last = version_of(&status);
    if (claim->is_touched)
        claim->is_for_times = true;
    else
        close_claim(claim);
}

/* The Jail may have gone on with the file at @path since it had this @status. */
static Claim *
find_covering(const char *path, const struct statx *status)
{
    struct statx now;
    Claim *claim = find(status);
    return covers(claim, status) || (claim != NULL && host_stat(path, &now) &&
                                     find(&now) == claim && covers(claim, &now))
               ? claim
               : NULL;
}

void
claims_adopt(const char *path, const struct statx *status)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    Claim *claim = find_covering(path, status);
    if (claim != NULL) {
        claim->kind = CLAIM_WHOLE;
        return;
    }
    claim = claim_new(CLAIM_WHOLE);
    claim->opened = g_get_monotonic_time();
    add(claim, status);
}

ClaimKind
claims_judge(const char *path, const struct statx *status)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = begin();
    const Claim *claim = find_covering(path, status);
    return claim != NULL && !has_version(status, claim->first) ? claim->kind : CLAIM_NONE;
}
