/* uv's release age. `uv pip` has it from uv.toml, and what has no lockfile gets an option. A
 * uv.lock would record the age, and `--locked` would then refuse it on one side of the Jail. But uv
 * keeps the versions that a lockfile names. So one is made with the age, and then once more
 * without. */
#include "launcher/packages/inside/command.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With these, a command leaves the lockfile alone, means another, names an index, which may give no
 * upload times, or has settings that a plain `uv lock` would go without. */
#define OTHER_WAYS                                                                                 \
    "--project* --directory* --package* --script* --locked --frozen --check* --dry-run --no-sync " \
    "--no-project --help -h --offline -U -P --upgrade* -i -f --*index* --find-links* - "           \
    "--config-file* --no-config --no-sources* --no-build* --allow-insecure-host* --native-tls "    \
    "--system-certs --keyring-provider*"

static const char *const other_variables[] = {"UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC", "UV_PROJECT"};
static const char *const other_settings[] = {"exclude-newer", "index", "find-links", "managed"};

static char *
make_option(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) then = g_date_time_add_days(now, -AGE_DAYS);
    return g_date_time_format(then, "--exclude-newer=%FT%H:00:00Z");
}

/* The lockfile is looked at only if the manifest has changed since, which spares `uv run` a check.
 */
static bool
is_stale(const char *manifest)
{
    struct stat of_manifest, of_lock;
    g_autofree char *lock = inside_find_above("uv.lock");
    if (lock == NULL || stat(lock, &of_lock) < 0 || stat(manifest, &of_manifest) < 0)
        return true;
    int status = 0;
    return of_manifest.st_mtime >= of_lock.st_mtime &&
           g_spawn_sync(NULL, (char *[]){"uv", "lock", "--check", NULL}, NULL,
                        G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                            G_SPAWN_STDERR_TO_DEV_NULL,
                        NULL, NULL, NULL, NULL, &status, NULL) &&
           status != 0;
}

static bool
would_lock(const Command *command, const char *verb, const char *manifest)
{
    g_autofree char *text = inside_read(manifest);
    const char *own = strstr(text, "tool.uv");
    bool is_usual = strstr(text, "[project]") != NULL && find_word(command, 1, OTHER_WAYS) == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(other_variables); i++)
        is_usual &= g_getenv(other_variables[i]) == NULL;
    for (size_t i = 0; own != NULL && i < G_N_ELEMENTS(other_settings); i++)
        is_usual &= strstr(own, other_settings[i]) == NULL;
    g_autofree char *settings = inside_find_above("uv.toml");
    return is_usual && settings == NULL &&
           (is_among(verb, "add") || (is_among(verb, "lock sync run") && is_stale(manifest)));
}

/* A script may have a lockfile of its own. */
static bool
names_locked_script(const Command *command)
{
    for (unsigned i = 1; i < command->words->len; i++) {
        g_autofree char *lock = g_strconcat(word_at(command, i), ".lock", NULL);
        if (access(lock, F_OK) == 0)
            return true;
    }
    return false;
}

/* Whether the `run` at @at takes no notice of the project. What follows an operand may be that
 * program's own. */
static bool
runs_alone(const Command *command, unsigned at)
{
    const char *operand = find_operand(command, at + 1);
    for (unsigned i = at + 1; word_at(command, i) != operand; i++)
        if (is_among(word_at(command, i), "--no-project --script -s"))
            return true;
    g_autofree char *text =
        inside_read(operand != NULL && g_str_has_suffix(operand, ".py") ? operand : NULL);
    return g_regex_match_simple("^# /// script\\r?$", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

void
uv_study(Command *command, bool is_aged)
{
    bool is_uvx = g_str_equal(command->program->name, "uvx");
    const char *verb = is_uvx ? NULL : find_operand(command, 1);
    unsigned at = is_uvx ? 0 : find_word(command, 1, verb);
    const char *next = word_at(command, at + 1);
    g_autofree char *manifest = inside_find_above("pyproject.toml");
    if (!is_aged)
        return;

    if (is_among(verb, "pip")) {
        command->installs = is_among(next, "install compile sync");
    } else if (is_uvx || (is_among(verb, "tool") && is_among(next, "run install upgrade"))) {
        command->fetches = find_operand(command, at + 1) != NULL;
        g_ptr_array_insert(command->words, is_uvx ? 1 : (int)at + 2, make_option());
    } else if (manifest != NULL && !(is_among(verb, "run") && runs_alone(command, at))) {
        command->installs = command->locks = would_lock(command, verb, manifest);
        command->goes_on = command->locks && !is_among(verb, "add");
    } else if (is_among(verb, "run") && !names_locked_script(command) &&
               find_word(command, 1, "--project* --directory* --locked --frozen") == 0) {
        command->fetches = find_word(command, 1, "--with* -w --script") > 0;
        g_ptr_array_insert(command->words, (int)at + 1, make_option());
    }
}

/* What is locked already stays as it is, whatever its age. */
static void
add_options(GPtrArray *words, const char *lock)
{
    static const char sign[] = "[[package]]\nname = \"";
    g_ptr_array_add(words, make_option());
    for (const char *at = lock; (at = strstr(at, sign)) != NULL;) {
        at += strlen(sign);
        g_ptr_array_add(words, g_strdup_printf("--exclude-newer-package=%.*s=false",
                                               (int)strcspn(at, "\""), at));
    }
}

static int
run_words(const Program *program, GPtrArray *words)
{
    g_autoptr(GPtrArray) owned = words;
    return run_and_wait(&(Command){program, owned});
}

static GPtrArray *
start_words(const char *verb)
{
    GPtrArray *words = g_ptr_array_new();
    g_ptr_array_add(words, "uv");
    g_ptr_array_add(words, "--quiet");
    g_ptr_array_add(words, (char *)verb);
    return words;
}

/* As uv does when `uv add` fails. */
static void
put_back(const char *path, const char *text)
{
    if (path != NULL && *text == '\0')
        unlink(path);
    else if (path != NULL)
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL);
}

int
uv_lock_aged(Command *command)
{
    g_autofree char *manifest = inside_find_above("pyproject.toml");
    g_autofree char *manifest_text = inside_read(manifest);
    g_autofree char *lock = inside_find_above("uv.lock");
    g_autofree char *lock_text = inside_read(lock);

    GPtrArray *first = start_words(command->goes_on ? "lock" : "add");
    add_options(first, lock_text);
    if (!command->goes_on) {
        g_ptr_array_add(first, "--no-sync");
        for (unsigned i = find_word(command, 1, "add") + 1; i < command->words->len; i++)
            g_ptr_array_add(first, command->words->pdata[i]);
    }
    int status = run_words(command->program, first);
    if (status == 0)
        status = run_words(command->program, start_words("lock"));

    if (!command->goes_on) {
        put_back(manifest, manifest_text);
        status = status == 0 ? run_and_wait(command) : status;
    }
    g_autofree char *made = inside_find_above("uv.lock");
    if (status != 0)
        put_back(made, lock_text);
    return status;
}
