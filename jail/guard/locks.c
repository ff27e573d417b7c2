#include "jail/guard/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/conf.h"
#include "jail/guard/report.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"

#define SLOTS 1024      /* by a name's hash */
#define HOLD_SECONDS 30 /* after its folder was made or touched, since the holder may die */

static GMutex mutex;
static int file = -1;
static gint64 held_until[SLOTS]; /* or 0 */

static bool
set_lock(unsigned slot, short type)
{
    struct flock byte = {.l_type = type, .l_start = slot, .l_len = 1};
    return fcntl(file, F_OFD_SETLK, &byte) == 0;
}

void
locks_expire(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    gint64 now = g_get_monotonic_time();
    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (held_until[slot] != 0 && held_until[slot] <= now && set_lock(slot, F_UNLCK))
            held_until[slot] = 0;
}

/* Returns false if another Jail has it. */
static bool
take(unsigned slot)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    const char *path = conf_get(guard_conf.text, GUARD_CONF_LOCK_FILE);
    struct statx status;
    if (file >= 0 && host_stat_below(file, "", &status) && status.stx_nlink == 0)
        g_clear_fd(&file, NULL); /* with the runtime directory; the other Jails use a new one */
    if (file < 0) {
        g_autofd int folder = host_open_parent(path);
        if (folder >= 0)
            file = openat(folder, basename(path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (file < 0)
            report_warning("cannot open %s: %m. Two launches may refresh an MCP login at once.",
                           path);
    }
    if (!set_lock(slot, F_WRLCK))
        return errno != EAGAIN;
    held_until[slot] = g_get_monotonic_time() + HOLD_SECONDS * G_TIME_SPAN_SECOND;
    return true;
}

/* If it is held, it now ends after these @milliseconds. */
static void
set_end(unsigned slot, gint64 milliseconds)
{
    g_mutex_lock(&mutex);
    if (held_until[slot] != 0)
        held_until[slot] = g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
    g_mutex_unlock(&mutex);
    locks_expire();
}

CallResult
locks_judge(const JailCall *call)
{
    const char *name = call->target.name;
    const char *pattern =
        call->kind == CALL_MKDIR || call->kind == CALL_RMDIR || call->kind == CALL_TOUCH
            ? conf_get(guard_conf.text, GUARD_CONF_LOCK_NAME)
            : NULL;
    if (pattern == NULL || !g_pattern_match_simple(pattern, name))
        return CALL_GOES_ON;

    unsigned slot = strchr(pattern, '*') != NULL ? g_str_hash(name) % SLOTS : 0;
    bool exists = host_stat_below(call->target.folder, name, &(struct statx){0});
    if (call->kind == CALL_RMDIR)
        set_end(slot, conf_to_number(conf_get(guard_conf.text, GUARD_CONF_LOCK_DELAY)));
    else if (call->kind == CALL_TOUCH && exists)
        set_end(slot, HOLD_SECONDS * (gint64)1000);
    else if (call->kind == CALL_MKDIR && !exists && !take(slot))
        return call_failed(EEXIST);
    return CALL_GOES_ON;
}
