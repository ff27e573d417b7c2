#include "jail/mounts/etc.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/etc-rules.h"
#include "jail/policy/plan.h"
#include "jail/policy/secret-rules.h"
#include "jail/policy/secret-values.h"
#include "jail/policy/system.h"
#include "jail/sys/channel.h"
#include "jail/sys/host.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"

#define COPY_MILLISECONDS 30000
#define ANSWER_SIZE_MAX (64 << 20)
#define KEY_DIGITS 32
#define OPEN_FOLDERS_MAX 8
#define STAMPS "stamps"
#define DEPTH_MAX 16
#define FILE_SIZE_MAX (8 << 20)
#define FOLDER_ENTRIES_MAX 5000
#define COPY_SIZE_MAX (128 << 20)
#define FINE_GRAIN (20 * G_TIME_SPAN_MILLISECOND) /* of a file's times */
#define COARSE_GRAIN (2 * G_TIME_SPAN_SECOND)

#define LEFT_OUT_HEADING                                                                           \
    "# slop left these out. To bring one in, the user launches with: --ro PATH\n"

/* In a copy: what it lacks, and why. */
#define ETC_LEFT_OUT "etc/slop-left-out"

/* The keys of a recipe, which is all that a copy depends on besides the host's files. It also has
 * the guard's keys for the user's rules. Each is a path relative to the root, and to the copy. The
 * last four are made in place of what is there. */
#define ETC_TOP "top" /* a folder to copy */
#define ETC_DENIED "denied"
#define ETC_FOLDER "folder"
#define ETC_FILE "file" /* followed by ETC_CONTENT */
#define ETC_LINK "link" /* likewise */
#define ETC_CONTENT "content"

/* What differs once a file, its mode, or a folder's list of names has changed. */
typedef struct {
    guint64 device, inode;
    gint64 seconds, nanoseconds;
} Stamp;

typedef struct {
    const GString *recipe;
    int target;      /* an empty folder, or -1 to only list what is left out */
    GString *stamps; /* for each thing that the copy depends on, a Stamp and a path with its NUL */
    GString *left_out; /* a line "PATH\tREASON" for each that is not copied whole */
    size_t size;
    const char *top;
} Copy;

static Stamp
stamp_of(const struct stat *status)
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
    Stamp stamp = is_fresh ? (Stamp){0} : stamp_of(status);
    g_string_append_len(copy->stamps, (const char *)&stamp, sizeof stamp);
    g_string_append_len(copy->stamps, path, (gssize)strlen(path) + 1);
}

static bool
is_in_recipe(const Copy *copy, const char *key, const char *path)
{
    for (const char *named = NULL; (named = conf_next(copy->recipe, key, named)) != NULL;)
        if (g_str_equal(named, path) || g_str_equal(named, copy->top))
            return true;
    return false;
}

/* In these three, what is there already is from the recipe, and stays. */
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
list_left_out(Copy *copy, const char *path, const char *reason)
{
    g_autofree char *plain = g_strescape(path, NULL);
    g_string_append_printf(copy->left_out, "/%s\t%s\n", plain, reason);
    return true;
}

static bool
block(Copy *copy, const char *path, const char *reason)
{
    return list_left_out(copy, path, reason) && put_link(copy, path, GUARD_CLOSED_FILE);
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
        return block(copy, path, "it is too large, or cannot be read");

    g_autoptr(GString) whole = g_string_new_len(text->str, (gssize)text->len);
    const char *reason = etc_rules_filter(name, etc_rules_know(below_top(copy, path)), text);
    if (reason != NULL)
        return block(copy, path, reason);
    if (!g_string_equal(text, whole))
        list_left_out(copy, path, "in part: comments or values that may be a password");
    return put_file(copy, path, mode & 0755, text->str, text->len);
}

static bool copy_entry(Copy *copy, int folder, const char *name, const char *path, int depth);

static int
compare_entry_names(const void *a, const void *b)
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
        return block(copy, path, "it is too large, or cannot be read");
    if (depth > 0 && g_ptr_array_find_with_equal_func(names, ".git", g_str_equal, NULL))
        return block(copy, path, "a project");

    g_ptr_array_sort(names, compare_entry_names);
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
    if (is_in_recipe(copy, ETC_FOLDER, path) || is_in_recipe(copy, ETC_FILE, path) ||
        is_in_recipe(copy, ETC_LINK, path) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    const char *kind = etc_rules_find_kind(below_top(copy, path));
    if (kind != NULL)
        return list_left_out(copy, path, kind);
    if (is_in_recipe(copy, ETC_DENIED, path))
        return block(copy, path, "it is denied, or holds credentials");
    if (S_ISLNK(status.st_mode))
        return copy_link(copy, folder, name, path);
    const char *reason = etc_rules_judge_name(below_top(copy, path));
    if (reason != NULL)
        return block(copy, path, reason);

    add_stamp(copy, path, &status);
    if (!system_mode_is_public(status.st_mode))
        return block(copy, path, "not every user may read it");
    if (S_ISDIR(status.st_mode))
        return copy_folder(copy, folder, name, path, depth);
    return S_ISREG(status.st_mode) ? copy_file(copy, folder, name, path, status.st_mode)
                                   : block(copy, path, "it is no plain file");
}

static bool
put_parents(const Copy *copy, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_str_equal(parent, ".") || (put_parents(copy, parent) && put_folder(copy, parent));
}

static bool
put_planned(const Copy *copy, const char *key)
{
    for (const char *path = NULL; (path = conf_next(copy->recipe, key, path)) != NULL;) {
        const char *text = conf_next(copy->recipe, ETC_CONTENT, path);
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

static bool
copy_all(Copy *copy)
{
    rules_init(copy->recipe);
    values_expect_bulk();
    if (!put_planned(copy, ETC_FOLDER) || !put_planned(copy, ETC_FILE) ||
        !put_planned(copy, ETC_LINK))
        return false;
    while ((copy->top = conf_next(copy->recipe, ETC_TOP, copy->top)) != NULL)
        if (!copy_top(copy))
            return false;
    g_autofree char *list = g_strconcat(LEFT_OUT_HEADING, copy->left_out->str, NULL);
    return put_file(copy, ETC_LEFT_OUT, 0644, list, strlen(list));
}

static void
add_step(GString *recipe, const Step *step)
{
    const char *path = step->target + 1;
    if (step->kind == STEP_EMPTY || step->kind == STEP_COVER ||
        (step_is_mount(step) && g_file_test(step->source, G_FILE_TEST_IS_DIR))) {
        conf_add(recipe, ETC_FOLDER, path);
        return;
    }
    conf_add(recipe, step->kind == STEP_LINK ? ETC_LINK : ETC_FILE, path);
    conf_add(recipe, ETC_CONTENT, step->is_in_etc ? step->source : "");
}

static void
add_denied(GString *recipe, const GPtrArray *paths, const char *top)
{
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (path_is_within(path, top))
            conf_add(recipe, ETC_DENIED, path + 1);
    }
}

static void
add_top(GString *recipe, const Policy *policy, const GPtrArray *plan, const char *top)
{
    conf_add(recipe, ETC_TOP, top + 1);
    g_autoptr(GPtrArray) closed = g_ptr_array_new();
    path_set_list_within(policy->closed, top, closed);
    add_denied(recipe, closed, top);
    add_denied(recipe, policy->masked, top);
    add_denied(recipe, policy->hidden, top);
    for (unsigned i = 0; plan != NULL && i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (!step->is_base && !step->is_etc && path_is_within(step->target, top))
            add_step(recipe, step);
    }
}

static GString *
recipe_new(const Policy *policy, const GPtrArray *plan)
{
    GString *recipe = g_string_new(NULL);
    for (unsigned i = 0; i < policy->guard.name_rules->len; i++)
        conf_add(recipe, GUARD_CONF_NAME_RULE, policy->guard.name_rules->pdata[i]);
    for (unsigned i = 0; i < policy->guard.content_rules->len; i++)
        conf_add(recipe, GUARD_CONF_CONTENT_RULE, policy->guard.content_rules->pdata[i]);
    add_top(recipe, policy, plan, "/etc");
    const Step *local = plan != NULL ? steps_find_holder(plan, PLAN_LOCAL_ETC) : NULL;
    if (plan == NULL || (local != NULL && local->is_etc))
        add_top(recipe, policy, plan, PLAN_LOCAL_ETC);
    return recipe;
}

/* A Jail may have had a folder of /etc to write in. */
static _Noreturn void
copy_confined(const GString *recipe, int folder, int answer, int channel)
{
    umask(0);
    Copy copy = {recipe, folder, g_string_new(NULL), g_string_new(NULL)};
    const GString *wanted = folder >= 0 ? copy.stamps : copy.left_out;
    bool done = seccomp_confine(&seccomp_guard) && copy_all(&copy) &&
                pwrite(answer, wanted->str, wanted->len, 0) == (ssize_t)wanted->len;
    channel_tell(channel, PACKET_READY, done ? 0 : errno);
    _exit(0);
}

/* Returns the stamps, or without a @folder what is left out; or NULL with errno set. */
static GString *
copy_in_child(const GString *recipe, int folder)
{
    int ends[2] = {-1, -1};
    g_autofd int answer = memfd_create("etc", MFD_CLOEXEC);
    pid_t pid = answer >= 0 && channel_pair(ends) ? fork() : -1;
    if (pid == 0)
        copy_confined(recipe, folder, answer, ends[1]);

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
    Stamp stamps[] = {stamp_of(&program), stamp_of(&top)};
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
        Stamp now = stamp_of(&status);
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
key_of(const GString *recipe)
{
    char *key =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)recipe->str, recipe->len);
    key[KEY_DIGITS] = '\0';
    return key;
}

Etc *
etc_find(const Policy *policy, const GPtrArray *plan)
{
    g_autoptr(GString) recipe = recipe_new(policy, plan);
    g_autofree char *key = key_of(recipe);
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
make(const char *store, const char *key, const GString *recipe)
{
    g_autofree char *path = g_strconcat(store, "/", key, "-XXXXXX", NULL);
    g_autoptr(Etc) etc = g_mkdir_with_parents(store, 0700) == 0 && g_mkdtemp(path) != NULL
                             ? hold(store, basename(path), LOCK_SH)
                             : NULL;
    if (etc == NULL)
        return NULL;

    g_autoptr(GString) stamps = copy_in_child(recipe, etc->lock);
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
    g_autoptr(GString) recipe = recipe_new(policy, plan);
    g_autofree char *key = key_of(recipe);
    tidy(policy->etc_store);
    Etc *etc = make(policy->etc_store, key, recipe);

    /* The disk may be full, and a launch directory is in memory. */
    g_autofree char *spare = g_strconcat(policy->launch_dir, ".etc", NULL);
    if (etc == NULL && spare != NULL && (etc = make(spare, key, recipe)) != NULL)
        etc->spare = g_steal_pointer(&spare);
    if (etc == NULL)
        return fail_null(error, "cannot copy /etc for the Jail to %s: %m. Make room there.",
                         policy->etc_store);
    return etc;
}

GPtrArray *
etc_list_left_out(const Policy *policy, GError **error)
{
    g_autoptr(GString) recipe = recipe_new(policy, NULL);
    g_autoptr(GString) text = copy_in_child(recipe, -1);
    if (text == NULL)
        return fail_null(error, "cannot read /etc: %m.");
    GPtrArray *list = link_list_new();
    g_auto(GStrv) fields = g_strsplit_set(text->str, "\t\n", -1);
    for (char **field = fields; field[0] != NULL && field[1] != NULL; field += 2)
        link_list_add(list, field[0], field[1]);
    return list;
}
