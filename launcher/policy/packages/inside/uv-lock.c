#include "launcher/policy/packages/inside/uv-lock.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/policy/packages/uv-age.h"

#define EXEMPT "--exclude-newer-package="
#define UPLOADED "upload-time = \""

/* What uv goes by, in each of the project's folders. */
static const char *const inputs[] = {
    "pyproject.toml", "uv.toml", "uv.lock", "setup.py", "setup.cfg", ".python-version", ".venv/bin",
};

/* Moves @cutoff past the files of a package's @entry. */
static void
pass_uploads(const char *entry, gint64 *cutoff)
{
    for (const char *at = entry; (at = strstr(at, UPLOADED)) != NULL;) {
        at += strlen(UPLOADED);
        g_autofree char *text = g_strndup(at, strcspn(at, "\""));
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
        *cutoff = MAX(*cutoff, time != NULL ? g_date_time_to_unix(time) + 1 : 0);
    }
}

char *
uv_lock_exempt(const Command *command)
{
    g_autofree char *path = inside_find_from(command->folder, "uv.lock");
    g_autofree char *lock = inside_read(path);
    g_auto(GStrv) parts = g_regex_split_simple("^\\[\\[package\\]\\]\\r?\\nname = \"([\\w-]+)\"",
                                               lock, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    GString *options = g_string_new(NULL);
    gint64 usual = (g_get_real_time() - AGE_DAYS * G_TIME_SPAN_DAY) / G_USEC_PER_SEC;
    gint64 cutoff = usual;
    for (unsigned i = 1, count = g_strv_length(parts); i + 1 < count; i += 2) {
        pass_uploads(parts[i + 1], &cutoff);
        if (g_strcmp0(parts[i], parts[i + 2]) == 0)
            continue; /* with another version of it */
        g_autofree char *own = g_strdup_printf("\n%s = ", parts[i]);
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(cutoff);
        g_autofree char *date = time != NULL ? g_date_time_format(time, "%FT%TZ") : NULL;
        if (cutoff > usual && date != NULL && strstr(parts[0], own) == NULL)
            g_string_append_printf(options, " " EXEMPT "%s=%s", parts[i], date);
        cutoff = usual;
    }
    return g_string_free(options, FALSE);
}

static void
rewrite(const char *path, const char *before, const char *after)
{
    g_autofree char *real = path != NULL ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real != NULL && !g_str_equal(before, after) && stat(real, &status) == 0)
        g_file_set_contents_full(real, after, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                 (int)(status.st_mode & ACCESSPERMS), NULL);
}

void
uv_lock_clean(const Command *command)
{
    g_autofree char *path = inside_find_from(command->folder, "uv.lock");
    g_autofree char *before = inside_read(path);
    g_autoptr(GString) lock = g_string_new(before);
    g_auto(GStrv) options = g_strsplit(command->exempt, " " EXEMPT, -1);
    for (char **option = options + 1; *option != NULL; option++) {
        g_auto(GStrv) pair = g_strsplit(*option, "=", 2);
        g_autofree char *line = g_strdup_printf("\n%s = \"%s\"\n", pair[0], pair[1]);
        g_string_replace(lock, line, "\n", 1);
    }
    g_string_replace(lock, "[options.exclude-newer-package]\n\n", "", 1);
    if (strstr(lock->str, "\n[options.") == NULL)
        g_string_replace(lock, "[options]\n\n", "", 1);
    rewrite(path, before, lock->str);
}

void
uv_lock_clean_receipts(const Command *command)
{
    g_autofree char *folder =
        ask(make_command(command, "tool dir --color=never", G_MAXUINT), "", NULL);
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

/* Changes with what the @check's answer depends on. slop's cutoff for `uv pip` is none of that. */
static char *
sum_inputs(const Command *check, const char *project)
{
    g_autofree char *path = g_build_filename(CONFIG_FOLDER, "uv/uv.toml", NULL);
    g_autofree char *settings = inside_read(path);
    const char *end = strstr(settings, "\"pip\" = ");
    g_autoptr(GString) state = g_string_new_len(settings, end != NULL ? end - settings : -1);
    for (unsigned i = 1; word_at(check, i) != NULL; i++)
        g_string_append(state, word_at(check, i));
    for (char **pair = environ; *pair != NULL; pair++)
        g_string_append(state, g_str_has_prefix(*pair, "UV_") ? *pair : "");

    g_autofree char *found = inside_find_above("uv.lock");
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
uv_lock_is_synced(Command check)
{
    g_autofree char *manifest = inside_find_above("pyproject.toml");
    if (manifest == NULL)
        return true;
    g_autofree char *path = g_build_filename(g_get_user_cache_dir(), "uv/.slop-synced", NULL);
    g_autofree char *project = g_path_get_dirname(manifest);
    g_autofree char *sum = sum_inputs(&check, project);
    g_autofree char *last = inside_read(path);
    bool is_synced = g_str_equal(sum, last);
    if (is_synced)
        return true;
    g_free(ask(check, "", &is_synced));
    if (is_synced)
        g_file_set_contents_full(path, sum, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return is_synced;
}
