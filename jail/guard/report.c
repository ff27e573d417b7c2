#include "jail/guard/report.h"

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/spawn.h"

#define BEATS_PER_SECOND 2
#define JOB_SECONDS_MAX (2 * GUARD_SCAN_SECONDS)

static int job_beats[THREAD_COUNT]; /* for how long each has been at its job; 0 without one */
static GMutex lock;
static GString *gathered;
static GHashTable *warned;

static GString *
report(void)
{
    if (gathered == NULL) {
        gathered = g_string_new(NULL);
        warned = g_hash_table_new(g_str_hash, g_str_equal);
    }
    return gathered;
}

void
report_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_mutex_lock(&lock);
    GString *all = report();
    if (!g_hash_table_contains(warned, text) && g_hash_table_size(warned) <= REPORT_WARNINGS_MAX) {
        conf_add(
            all, REPORT_WARNING,
            g_hash_table_size(warned) < REPORT_WARNINGS_MAX
                ? text
                : "there is more than can be told. Check the whole project before you run anything in it, even git.");
        g_hash_table_add(warned, g_steal_pointer(&text));
    }
    g_mutex_unlock(&lock);
}

void
report_file(const char *key, const char *reason, const char *path)
{
    g_autofree char *value = g_strconcat(reason, "\t", path, NULL);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    conf_add(report(), key, value);
}

void
report_copy_warnings(GString *conf)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (const char *text = NULL; (text = conf_next(report(), REPORT_WARNING, text)) != NULL;)
        conf_add(conf, REPORT_WARNING, text);
}

void
report_send(PacketKind kind, int journal)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Packet packet = packet_make(kind, 0);
    packet.fds[0] = helper_memfd(report()->str, report()->len, NULL);
    packet.fds[1] = journal;
    channel_send(CHANNEL_FD, &packet, false);
    g_clear_fd(&packet.fds[0], NULL);
    g_string_truncate(gathered, 0);
}

static void *
beat(void *init)
{
    for (;; g_usleep(G_USEC_PER_SEC / BEATS_PER_SECOND)) {
        bool is_stuck = false;
        for (int *beats = job_beats; beats < job_beats + THREAD_COUNT; beats++) {
            int count = g_atomic_int_get(beats);
            g_atomic_int_compare_and_exchange(beats, count, count + (count > 0));
            is_stuck |= count > JOB_SECONDS_MAX * BEATS_PER_SECOND;
        }
        if (!is_stuck)
            channel_tell(GPOINTER_TO_INT(init), PACKET_HEARTBEAT, 0);
    }
    return NULL;
}

void
report_start_heartbeat(int init)
{
    g_thread_unref(g_thread_new(NULL, beat, GINT_TO_POINTER(init)));
}

void
report_busy(GuardThread thread, bool is_busy)
{
    g_atomic_int_set(&job_beats[thread], is_busy);
}
