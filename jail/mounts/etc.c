#include "jail/mounts/etc.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/mounts/etc-copy.h"
#include "jail/policy/plan.h"
#include "jail/sys/channel.h"
#include "jail/sys/error.h"
#include "jail/sys/host.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"

#define COPY_MILLISECONDS 30000
#define ANSWER_SIZE_MAX (64 << 20)
#define KEY_DIGITS 32
#define OPEN_FOLDERS_MAX 8
#define STAMPS "stamps"

static void
order_step(GString *order, const Step *step)
{
    const char *path = step->target + 1;
    bool is_mount = step->kind == STEP_READ || step->kind == STEP_WRITE;
    if (step->kind == STEP_EMPTY || step->kind == STEP_COVER ||
        (is_mount && g_file_test(step->source, G_FILE_TEST_IS_DIR))) {
        conf_add(order, ETC_FOLDER, path);
        return;
    }
    conf_add(order, step->kind == STEP_LINK ? ETC_LINK : ETC_FILE, path);
    conf_add(order, ETC_CONTENT, step->is_in_etc ? step->source : "");
}

static void
order_denied(GString *order, const GPtrArray *paths, const char *top)
{
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (path_is_within(path, top))
            conf_add(order, ETC_DENIED, path + 1);
    }
}

static void
order_top(GString *order, const Policy *policy, const GPtrArray *plan, const char *top)
{
    conf_add(order, ETC_TOP, top + 1);
    order_denied(order, policy->masked, top);
    order_denied(order, policy->hidden, top);
    for (unsigned i = 0; plan != NULL && i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (!step->is_base && !step->is_etc && path_is_within(step->target, top))
            order_step(order, step);
    }
}

static GString *
order_new(const Policy *policy, const GPtrArray *plan)
{
    GString *order = g_string_new(NULL);
    for (unsigned i = 0; i < policy->guard.name_rules->len; i++)
        conf_add(order, GUARD_CONF_NAME_RULE, policy->guard.name_rules->pdata[i]);
    for (unsigned i = 0; i < policy->guard.content_rules->len; i++)
        conf_add(order, GUARD_CONF_CONTENT_RULE, policy->guard.content_rules->pdata[i]);
    order_top(order, policy, plan, "/etc");
    bool has_local = plan == NULL;
    for (unsigned i = 0; !has_local && i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        has_local = step->is_etc && g_str_equal(step->target, PLAN_LOCAL_ETC);
    }
    if (has_local)
        order_top(order, policy, plan, PLAN_LOCAL_ETC);
    return order;
}

/* A Jail may have had a folder of /etc to write in. */
static _Noreturn void
copy_confined(const GString *order, int folder, int answer, int channel)
{
    umask(0);
    GString *stamps = g_string_new(NULL), *left_out = g_string_new(NULL);
    const GString *wanted = folder >= 0 ? stamps : left_out;
    bool done = seccomp_confine(&seccomp_guard) && etc_copy(order, folder, stamps, left_out) &&
                pwrite(answer, wanted->str, wanted->len, 0) == (ssize_t)wanted->len;
    channel_tell(channel, PACKET_READY, done ? 0 : errno);
    _exit(0);
}

/* Returns the stamps, or without a @folder what is left out; or NULL with errno set. */
static GString *
copy_in_child(const GString *order, int folder)
{
    int ends[2] = {-1, -1};
    g_autofd int answer = memfd_create("etc", MFD_CLOEXEC);
    pid_t pid = answer >= 0 && channel_pair(ends) ? fork() : -1;
    if (pid == 0)
        copy_confined(order, folder, answer, ends[1]);

    int cause = errno;
    g_clear_fd(&ends[1], NULL);
    Packet packet;
    if (pid > 0)
        cause = channel_receive(ends[0], &packet, COPY_MILLISECONDS) ? packet.value : ETIMEDOUT;
    helper_end(&(Helper){MAX(pid, 0), ends[0]}, 0);
    errno = cause;
    return pid > 0 && cause == 0 ? host_read_fd(answer, ANSWER_SIZE_MAX) : NULL;
}

/* What the stamps start with. Another slop may have other rules, and a cleaner or a backup may have
 * been at the @copy. */
static GString *
heading_new(int copy)
{
    char boot[64] = "";
    struct stat program = {0}, top = {0};
    g_autofd int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool is_known = read(fd, boot, sizeof boot - 1) > 0 && stat("/proc/self/exe", &program) == 0 &&
                    fstatat(copy, "etc", &top, AT_SYMLINK_NOFOLLOW) == 0;
    g_autofree char *random = is_known ? NULL : g_uuid_string_random();
    Stamp stamps[] = {etc_copy_stamp(&program), etc_copy_stamp(&top)};
    return g_string_append_len(g_string_new(is_known ? boot : random), (const char *)stamps,
                               sizeof stamps);
}

static bool
is_current(int copy)
{
    g_autoptr(GString) heading = heading_new(copy);
    g_autoptr(GString) stamps = host_read_below(copy, STAMPS, ANSWER_SIZE_MAX);
    if (stamps == NULL || stamps->len <= heading->len ||
        memcmp(stamps->str, heading->str, heading->len) != 0)
        return false;

    g_autofd int root = open("/", O_PATH | O_CLOEXEC);
    size_t at = heading->len;
    while (at + sizeof(Stamp) < stamps->len) {
        const char *path = stamps->str + at + sizeof(Stamp);
        struct stat status;
        if (fstatat(root, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return false;
        Stamp now = etc_copy_stamp(&status);
        if (memcmp(&now, stamps->str + at, sizeof now) != 0)
            return false;
        at += sizeof now + strlen(path) + 1;
    }
    return at == stamps->len;
}

/* Locks the copy @name in @store, in this @way; or returns NULL. */
static Etc *
hold(const char *store, const char *name, int way)
{
    g_autofree char *path = g_build_filename(store, name, NULL);
    g_autofd int lock = path_open_real(path, O_RDONLY | O_DIRECTORY);
    if (lock < 0 || flock(lock, way | LOCK_NB) < 0)
        return NULL;
    Etc *etc = g_new(Etc, 1);
    *etc = (Etc){g_steal_pointer(&path), g_steal_fd(&lock)};
    return etc;
}

static char *
key_of(const GString *order)
{
    char *key =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)order->str, order->len);
    key[KEY_DIGITS] = '\0';
    return key;
}

Etc *
etc_find(const Policy *policy, const GPtrArray *plan)
{
    g_autoptr(GString) order = order_new(policy, plan);
    g_autofree char *key = key_of(order);
    g_autoptr(GDir) copies = g_dir_open(policy->etc_store, 0, NULL);
    for (const char *name; copies != NULL && (name = g_dir_read_name(copies)) != NULL;) {
        g_autoptr(Etc) etc =
            g_str_has_prefix(name, key) ? hold(policy->etc_store, name, LOCK_SH) : NULL;
        if (etc != NULL && faccessat(etc->lock, STAMPS, F_OK, 0) == 0)
            return g_steal_pointer(&etc);
    }
    return NULL;
}

bool
etc_check(const Etc *etc)
{
    if (is_current(etc->lock))
        return true;
    unlinkat(etc->lock, STAMPS, 0);
    return false;
}

static int
remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    remove(path);
    return 0;
}

void
etc_free(Etc *etc)
{
    if (etc->spare != NULL)
        nftw(etc->spare, remove_one, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
    close(etc->lock);
    g_free(etc->path);
    g_free(etc->spare);
    g_free(etc);
}

static void
discard(const Etc *etc)
{
    if (unlinkat(etc->lock, STAMPS, 0) == 0 || errno == ENOENT)
        nftw(etc->path, remove_one, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}

/* An empty one is about to be locked by its maker. */
static void
tidy(const char *store)
{
    g_autoptr(GDir) copies = g_dir_open(store, 0, NULL);
    for (const char *name; copies != NULL && (name = g_dir_read_name(copies)) != NULL;) {
        g_autofree char *path = g_build_filename(store, name, NULL);
        g_autoptr(DIR) content = host_list(path);
        g_autoptr(Etc) etc = host_next(content) != NULL ? hold(store, name, LOCK_EX) : NULL;
        if (etc != NULL && !is_current(etc->lock))
            discard(etc);
    }
}

/* Fails with errno set. */
static Etc *
make(const char *store, const char *key, const GString *order)
{
    g_autofree char *path = g_strconcat(store, "/", key, "-XXXXXX", NULL);
    g_autoptr(Etc) etc = g_mkdir_with_parents(store, 0700) == 0 && g_mkdtemp(path) != NULL
                             ? hold(store, strrchr(path, '/') + 1, LOCK_SH)
                             : NULL;
    if (etc == NULL)
        return NULL;

    g_autoptr(GString) stamps = copy_in_child(order, etc->lock);
    g_autoptr(GString) heading = stamps != NULL ? heading_new(etc->lock) : NULL;
    if (stamps != NULL &&
        host_put(etc->lock, STAMPS, g_string_append_len(heading, stamps->str, (gssize)stamps->len),
                 NULL))
        return g_steal_pointer(&etc);
    int cause = errno;
    discard(etc);
    errno = cause;
    return NULL;
}

Etc *
etc_new(const Policy *policy, const GPtrArray *plan, GError **error)
{
    g_autoptr(GString) order = order_new(policy, plan);
    g_autofree char *key = key_of(order);
    tidy(policy->etc_store);
    Etc *etc = make(policy->etc_store, key, order);

    /* The disk may be full, and a launch directory is in memory. */
    g_autofree char *spare = g_strconcat(policy->launch_dir, ".etc", NULL);
    if (etc == NULL && spare != NULL && (etc = make(spare, key, order)) != NULL)
        etc->spare = g_steal_pointer(&spare);
    if (etc == NULL)
        g_set_error(error, JAIL_ERROR, 0,
                    "cannot copy /etc for the Jail to %s: %m. Make room there.", policy->etc_store);
    return etc;
}

GPtrArray *
etc_list_left_out(const Policy *policy, GError **error)
{
    g_autoptr(GString) order = order_new(policy, NULL);
    g_autoptr(GString) text = copy_in_child(order, -1);
    if (text == NULL) {
        g_set_error(error, JAIL_ERROR, 0, "cannot read /etc: %m.");
        return NULL;
    }
    GPtrArray *list = link_list_new();
    g_auto(GStrv) fields = g_strsplit_set(text->str, "\t\n", -1);
    for (char **field = fields; field[0] != NULL && field[1] != NULL; field += 2)
        link_list_add(list, field[0], field[1]);
    return list;
}
