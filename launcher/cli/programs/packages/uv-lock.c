/* What uv records: a project's uv.lock, and a tool's receipt.
 *
 * uv holds a locked release to the age too whenever it locks again, so one that is young is
 * exempted. uv writes that exemption into the lockfile, where it must not be at any instant at
 * which the Jail could be killed. So uv's write is diverted. The wrapper holds a lease on uv.lock,
 * and the kernel stops uv as it opens the file to write. The wrapper puts a copy in the file's
 * place and lets go, so uv writes to a file that has no name any more. What it wrote, less the
 * exemption, replaces uv.lock once uv has ended.
 *
 * Where no lease is to be had, as on NFS, uv writes uv.lock itself, and that is cleaned afterwards.
 * If that never happens, the closing report says so, and the next uv under the wrapper mends it. */
#include "launcher/cli/programs/packages/uv.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy.h"
#include "launcher/policy/packages/uv-age.h"
#include "vault/lock.h"

#define EXEMPT "--exclude-newer-package="
#define TURN_SECONDS 300
#define SILENT_SECONDS 3

/* What uv goes by, in each of the project's folders. */
static const char *const inputs[] = {
    "pyproject.toml", "uv.toml", "uv.lock", "setup.py", "setup.cfg", ".python-version", ".venv/bin",
};

/* The state of the diversion, which a signal handler shares. */
static struct {
    char *path;  /* the real one of uv.lock */
    char *draft; /* of its next copy */
    char *text;  /* what it held at the start */
    mode_t mode;
    int turn;                      /* its folder, locked */
    volatile sig_atomic_t leased;  /* the file at @path, or -1 */
    volatile sig_atomic_t written; /* the one that uv was last given in its place, or -1 */
} diversion;

char *
uv_lock_exempt(const Cmdline *command, const char *shown)
{
    g_autofree char *lock = inside_read_nearest(command->folder, "uv.lock");
    json_auto_t *young = uv_find_young(lock);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    GString *options = g_string_new(NULL);
    const char *name;
    json_t *last;
    json_object_foreach(young, name, last) {
        g_autofree char *own =
            g_strdup_printf("ExcludeNewerPackage\\(\\{[^}]*PackageName\\(\"%s\"", name);
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string_value(last), utc);
        g_autoptr(GDateTime) after = time != NULL ? g_date_time_add_seconds(time, 1) : NULL;
        g_autofree char *date = after != NULL ? g_date_time_format(after, "%FT%TZ") : NULL;
        if (date != NULL && !fits_regex(shown, own))
            g_string_append_printf(options, " " EXEMPT "%s=%s", name, date);
    }
    return g_string_free(options, FALSE);
}

/* Or the launcher would take them for the choice of a uv that had no age, as any are that have been
 * looked up already. */
static void
note_admitted(void)
{
    g_autofree char *path = g_build_filename(g_get_user_cache_dir(), "uv", NULL);
    g_autoptr(DIR) cache = opendir(path);
    json_auto_t *young = uv_find_young(diversion.text);
    json_auto_t *chosen =
        uv_find_looked_up(young, diversion.path, cache, g_getenv(UV_CUTOFF_VARIABLE));
    const char *name;
    json_t *last;
    json_object_foreach(young, name, last) {
        g_autofree char *line = g_strdup_printf(TOPIC_ADMITTED " uv %s \n", name);
        if (json_object_get(chosen, name) == NULL)
            inside_note(line);
    }
    inside_note_once(TOPIC_EXEMPTED, "uv");
}

static int
open_leased(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETLEASE, F_RDLCK);
    return fd;
}

/* uv has found the file, and waits to open it. The copy is leased too: `uv add` writes twice. */
static void
on_lease_broken(int number)
{
    int saved = errno; // NOLINT(bugprone-signal-handler,cert-sig30-c): saving it is what is safe
    int old = diversion.leased;
    size_t length = strlen(diversion.text);
    int fd = open(diversion.draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_whole = fd >= 0 && write(fd, diversion.text, length) == (ssize_t)length &&
                    fchmod(fd, diversion.mode) == 0 && fsync(fd) == 0;
    close(fd);
    diversion.leased = is_whole ? open_leased(diversion.draft) : -1;
    bool is_swapped = is_whole && rename(diversion.draft, diversion.path) == 0;
    if (!is_swapped)
        unlink(diversion.draft);
    close(diversion.written);
    diversion.written = is_swapped ? old : -1;
    fcntl(old, F_SETLEASE, F_UNLCK);
    errno = saved;
}

/* Of two wrappers at once, each would take the other's write for its own. */
static int
take_turn(void)
{
    int fd = open(g_path_get_dirname(diversion.path), O_RDONLY | O_CLOEXEC);
    if (lock_within(fd, LOCK_EX, SILENT_SECONDS) || errno != EWOULDBLOCK)
        return fd;
    dprintf(STDERR_FILENO, "[slop] waiting for another uv that is changing uv.lock\n");
    if (!lock_within(fd, LOCK_EX, TURN_SECONDS)) {
        dprintf(STDERR_FILENO,
                "[slop] another uv is still changing uv.lock. Try again after it.\n");
        _exit(1);
    }
    return fd;
}

void
uv_lock_divert(const Cmdline *command)
{
    g_autofree char *path = inside_find(command->folder, "uv.lock");
    struct stat status;
    diversion.leased = diversion.written = diversion.turn = -1;
    if (path == NULL || (diversion.path = realpath(path, NULL)) == NULL || stat(path, &status) < 0)
        return;
    diversion.turn = take_turn();
    diversion.draft = g_strdup_printf("%s.%d", diversion.path, (int)getpid());
    diversion.text = inside_read(path);
    diversion.mode = status.st_mode & ACCESSPERMS;
    note_admitted();

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGIO);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGIO, on_lease_broken);
    diversion.leased = open_leased(diversion.path);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void
rewrite(const char *path, const char *before, const char *after)
{
    g_autofree char *real = path != NULL ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real != NULL && !g_str_equal(before, after) && stat(real, &status) == 0 &&
        g_file_set_contents_full(real, after, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                 (int)(status.st_mode & ACCESSPERMS), NULL))
        chmod(real, status.st_mode & ACCESSPERMS); /* whatever the umask */
}

void
uv_lock_clean(const Cmdline *command)
{
    signal(SIGIO, SIG_IGN);
    close(diversion.leased);
    g_autofree char *before = inside_read(diversion.path);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", (int)diversion.written);
    g_autofree char *written = inside_read(link);
    close(diversion.written);
    signal(SIGIO, SIG_DFL);

    g_autoptr(GString) lock = g_string_new(*written != '\0' ? written : before);
    g_auto(GStrv) options = g_strsplit(command->exempt, " " EXEMPT, -1);
    for (char **option = options + 1; *option != NULL; option++) {
        g_auto(GStrv) pair = g_strsplit(*option, "=", 2);
        g_autofree char *line = g_strdup_printf("\n%s = \"%s\"\n", pair[0], pair[1]);
        g_string_replace(lock, line, "\n", 1);
    }
    g_string_replace(lock, "[options.exclude-newer-package]\n\n", "", 1);
    if (strstr(lock->str, "\n[options.") == NULL)
        g_string_replace(lock, "[options]\n\n", "", 1);
    rewrite(diversion.path, before, lock->str);
    close(diversion.turn);
}

void
uv_lock_clean_receipts(const Cmdline *command)
{
    g_autofree char *folder =
        run_unseen(make_command(command, "tool dir --color=never", G_MAXUINT), "", NULL);
    g_autofree char *pattern =
        g_strdup_printf("(?m)^index = \\[((\\{ name = \"" UV_ENTRY
                        "[^}]*\\}(, )?)+)\\]\\n|(?1)|^exclude-newer = \"%s\"\\n",
                        command->cutoff);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) tools = g_dir_open(g_strchomp(folder), 0, NULL);
    for (const char *name; tools != NULL && (name = g_dir_read_name(tools)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, "uv-receipt.toml", NULL);
        g_autofree char *before = inside_read(path);
        g_autofree char *after = g_regex_replace_literal(regex, before, -1, 0, "", 0, NULL);
        rewrite(path, before, after);
    }
}

static void
describe_folder(GString *state, const char *root, const char *below)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        g_autofree char *path = g_build_filename(root, below, inputs[i], NULL);
        struct stat status;
        if (stat(path, &status) == 0)
            g_string_append_printf(state, "%s %jd.%ld\n", path, (intmax_t)status.st_ctim.tv_sec,
                                   status.st_ctim.tv_nsec);
    }
}

/* Changes with what the @check's answer depends on. slop's cutoffs are none of that. */
static char *
sum_inputs(const Cmdline *check, const char *project)
{
    g_autofree char *settings = inside_read_in(g_get_user_config_dir(), "uv/uv.toml");
    g_auto(GStrv) kept =
        g_regex_split_simple("\\n\\[pip\\]\\n(?:.+\\n)*", settings, G_REGEX_RAW, 0);
    g_autofree char *others = g_strjoinv("", kept);
    g_autoptr(GString) state = g_string_new(others);
    for (unsigned i = 1; word_at(check, i) != NULL; i++)
        g_string_append(state, word_at(check, i));
    for (char **pair = environ; *pair != NULL; pair++)
        g_string_append(state, g_str_has_prefix(*pair, "UV_") && strstr(*pair, "_CUTOFF=") == NULL
                                   ? *pair
                                   : "");

    g_autofree char *found = inside_find(NULL, "uv.lock");
    g_autofree char *root = found != NULL ? g_path_get_dirname(found) : g_strdup(project);
    g_autofree char *lock = inside_read(found);
    g_auto(GStrv) parts = g_regex_split_simple(
        "\\nsource = \\{ (?:editable|virtual|directory) = \"([^\"]*)", lock, G_REGEX_RAW, 0);
    describe_folder(state, project, "");
    describe_folder(state, root, "");
    for (unsigned i = 1; i < g_strv_length(parts); i += 2)
        describe_folder(state, root, parts[i]);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, state->str, -1);
}

bool
uv_lock_is_synced(Cmdline check)
{
    g_autofree char *manifest = inside_find(NULL, "pyproject.toml");
    if (manifest == NULL)
        return true;
    g_autofree char *path = g_build_filename(g_get_user_cache_dir(), "uv/.slop-synced", NULL);
    g_autofree char *project = g_path_get_dirname(manifest);
    g_autofree char *sum = sum_inputs(&check, project);
    g_autofree char *last = inside_read(path);
    bool is_synced = g_str_equal(sum, last);
    if (is_synced)
        return true;
    g_free(run_unseen(check, "", &is_synced));
    if (is_synced)
        g_file_set_contents_full(path, sum, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return is_synced;
}
