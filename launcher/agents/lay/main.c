/* slop-lay: see config.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/lay/config.h"
#include "launcher/agents/lay/files.h"
#include "launcher/agents/lay/merge.h"
#include "launcher/host/formats/formats.h"
#include "launcher/host/say.h"
#include "vault/lock.h"

#define WATCH_MILLISECONDS 100 /* Claude Code applies a change that has been still for a second */
#define LOCK_SECONDS 5
#define NAMES_MAX 5 /* in the closing line */

typedef struct {
    json_t *config; /* its entry of "settings" */
    json_t *values; /* as this launch has them */
    char *path;
    char *laid;     /* the path of its record */
    GString *first; /* its text when the command started */
    struct stat seen;
    bool was_damaged;
} LaidFile;

static json_t *config;
static char *state;
static char *records;
static GArray *files;
static char *newest;         /* the path of the last launch's configuration */
static GString *config_text; /* of the one in force */

/* Launches of one project share the state directory. A Jail can hold the lock, so it is optional.
 */
static int
lock_records(void)
{
    lay_make_folder(records);
    int fd = open(records, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    lock_within(fd, LOCK_EX, LOCK_SECONDS);
    return fd;
}

static json_t *
parse(const char *path, const GString *text)
{
    return text != NULL && strlen(text->str) == text->len
               ? format_parse(format_of_settings(path), text->str)
               : NULL;
}

static bool
save(const char *path, const Format *format, json_t *tree, GError **error)
{
    g_autofree char *text = format_write(format, tree);
    return lay_write(path, text, error);
}

/* A file with comments would lose them. */
static bool
keep_original(const LaidFile *file, const GString *text, GError **error)
{
    g_autofree char *path = g_strconcat(file->laid, ".before", NULL);
    return text == NULL || text->len == 0 || access(path, F_OK) == 0 ||
           lay_write(path, text->str, error);
}

/* Returns whether that changes @tree. The order of keys may count. */
static bool
restrict_tree(const LaidFile *file, json_t *tree)
{
    const char *frozen = format_text(file->config, "frozen");
    json_auto_t *before = json_deep_copy(tree);
    json_auto_t *frozen_before = format_pick(tree, frozen);
    merge_frozen(tree, json_object_get(file->config, "values"), frozen);
    merge_restrictions(tree, json_object_get(file->config, "restrictions"));

    json_auto_t *frozen_after = format_pick(tree, frozen);
    const char *key;
    json_t *member;
    json_object_foreach(frozen_after, key, member) {
        g_autofree char *one = json_dumps(member, JSON_ENCODE_ANY);
        g_autofree char *other = json_dumps(json_object_get(frozen_before, key), JSON_ENCODE_ANY);
        if (g_strcmp0(one, other) != 0)
            return true;
    }
    return !json_equal(before, tree);
}

static bool
restricts(const LaidFile *file)
{
    return json_object_size(json_object_get(file->config, "restrictions")) > 0 ||
           format_text(file->config, "frozen") != NULL;
}

static json_t *
load_laid(const LaidFile *file)
{
    g_autoptr(GString) text = lay_read(file->laid);
    json_t *laid = parse("", text);
    return laid != NULL ? laid : json_object();
}

/* A file that is gone starts afresh. The record comes last: until then, no value is lost. */
static bool
lay_settings(LaidFile *file, GError **error)
{
    json_t *values = json_object_get(file->config, "values");
    json_auto_t *laid = load_laid(file);
    g_autoptr(GString) text = lay_read(file->path);
    bool is_gone = text != NULL && text->len == 0;
    g_autofree char *laid_text = json_dumps(laid, 0), *values_text = json_dumps(values, 0);
    bool is_new = !g_str_equal(laid_text, values_text);
    if (!is_new && !restricts(file) && !(is_gone && json_object_size(values) > 0))
        return true;

    json_auto_t *current = parse(file->path, text);
    if (current == NULL)
        return fail_with(error,
                         "cannot put your settings in %s, which is damaged. Correct or remove it.",
                         file->path);
    json_auto_t *tree = merge_layers(is_gone ? current : laid, current, values);
    bool has_changed =
        restrict_tree(file, tree) || !json_equal(tree, current) || (is_new && !is_gone);
    return (!has_changed || (keep_original(file, text, error) &&
                             save(file->path, format_of_settings(file->path), tree, error))) &&
           (!is_new || save(file->laid, &format_json, values, error));
}

static bool
lay_all_rules(bool *has_changed, GError **error)
{
    const json_t *all = json_object_get(config, "rules");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (!lay_rules(json_array_get(all, i), has_changed, error))
            return false;
    return true;
}

static bool
lay_all(GError **error)
{
    G_GNUC_UNUSED g_autofd int lock = lock_records();
    g_autoptr(GString) last = lay_read(newest);
    if ((last == NULL || !g_string_equal(last, config_text)) &&
        !lay_write(newest, config_text->str, error))
        return false;

    size_t i;
    json_t *entry;
    json_array_foreach(json_object_get(config, "settings"), i, entry) {
        LaidFile file = {entry, json_object_get(entry, "values"),
                         lay_decode(json_object_get(entry, "file"))};
        g_autofree char *name = g_strdelimit(g_strdup(file.path + strlen(state) + 1), "/", '_');
        file.laid = g_strconcat(records, "/", name, ".laid", NULL);
        bool done = lay_settings(&file, error);
        stat(file.path, &file.seen);
        file.first = lay_read(file.path);
        g_array_append_val(files, file);
        if (!done)
            return false;
    }
    g_autofree char *record = g_build_filename(records, "links", NULL);
    return lay_links(json_object_get(config, "links"), record, error) &&
           lay_all_rules(&(bool){false}, error);
}

/* A later launch has the user's later rules, which this one must not undo. The configurations last,
 * since the files refer to them. */
static void
follow_newest(void)
{
    g_autoptr(GString) text = lay_read(newest);
    json_t *later =
        text != NULL && !g_string_equal(text, config_text) ? json_loads(text->str, 0, NULL) : NULL;
    if (later == NULL)
        return;
    g_string_assign(config_text, text->str);
    json_object_set(config, "rules", json_object_get(later, "rules"));

    size_t i;
    json_t *entry;
    json_array_foreach(json_object_get(later, "settings"), i, entry) {
        for (unsigned j = 0; j < files->len; j++) {
            LaidFile *file = &g_array_index(files, LaidFile, j);
            if (json_equal(json_object_get(entry, "file"), json_object_get(file->config, "file")))
                file->config = entry;
        }
    }
}

/* A file that has just been changed may be half written, and gets until the next round. Returns
 * whether it wrote the file. */
static bool
restore(LaidFile *file)
{
    struct stat now = {0};
    stat(file->path, &now);
    if (now.st_ino == file->seen.st_ino && now.st_size == file->seen.st_size &&
        memcmp(&now.st_ctim, &file->seen.st_ctim, sizeof now.st_ctim) == 0)
        return false;

    g_autoptr(GString) text = lay_read(file->path);
    json_auto_t *tree = text != NULL && text->len > 0 ? parse(file->path, text) : NULL;
    bool is_damaged = tree == NULL;
    file->was_damaged = is_damaged && !file->was_damaged;
    if (file->was_damaged)
        return false;
    file->seen = now;
    if (is_damaged)
        tree = json_deep_copy(json_object_get(file->config, "values"));
    if (!restrict_tree(file, tree) && (!is_damaged || json_object_size(tree) == 0))
        return false;

    g_autofree char *aside =
        g_strdup_printf("%s.damaged-%" G_GINT64_FORMAT, file->path, g_get_real_time());
    if (is_damaged && (text == NULL || text->len > 0) && rename(file->path, aside) == 0)
        json_object_set_new_nocheck(config, "setAside", json_string_nocheck(aside));
    return save(file->path, format_of_settings(file->path), tree, NULL);
}

static bool
restore_all(void)
{
    G_GNUC_UNUSED g_autofd int lock = lock_records();
    follow_newest();
    bool was_lifted = false;
    for (unsigned i = 0; i < files->len; i++)
        if (restricts(&g_array_index(files, LaidFile, i)))
            was_lifted |= restore(&g_array_index(files, LaidFile, i));
    lay_all_rules(&was_lifted, NULL);
    return was_lifted;
}

static json_t *
list_entries(void)
{
    json_t *names = json_object();
    const json_t *folders = json_object_get(config, "folders");
    for (size_t i = 0; i < json_array_size(folders); i++) {
        g_autofree char *folder = lay_decode(json_array_get(folders, i));
        g_autoptr(DIR) entries = opendir(folder);
        for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
            g_autofree char *name = g_build_filename(strrchr(folder, '/') + 1, entry->d_name, NULL);
            g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
            if (*entry->d_name != '.' && entry->d_type != DT_LNK && !lay_is_ours(path))
                json_object_set_new(names, name, json_true());
        }
    }
    return names;
}

static void
add_differences(json_t *names, json_t *one, json_t *other)
{
    const char *key;
    json_t *value;
    json_object_foreach(one, key, value) {
        if (!json_equal(value, json_object_get(other, key)) &&
            !is_among(key, "projects $schema *[vV]ersion notice tui *Prompt* feedback*"))
            json_object_set_new(names, key, json_true());
    }
}

static json_t *
parse_settings(const LaidFile *file, const GString *text)
{
    json_auto_t *tree = parse(file->path, text);
    const char *keys = format_text(file->config, "keys");
    return keys != NULL ? format_pick(tree, keys) : json_incref(tree);
}

static void
tell_changes(json_t *entries_before)
{
    json_auto_t *names = json_object();
    for (unsigned i = 0; i < files->len; i++) {
        const LaidFile *file = &g_array_index(files, LaidFile, i);
        g_autoptr(GString) text = lay_read(file->path);
        if (text == NULL || file->first == NULL || g_string_equal(text, file->first))
            continue;
        json_auto_t *before = parse_settings(file, file->first),
                    *after = parse_settings(file, text);
        json_auto_t *laid = load_laid(file);
        json_auto_t *expected = merge_layers(file->values, before, laid);
        add_differences(names, after, expected);
        add_differences(names, expected, after);
    }
    json_auto_t *entries = list_entries();
    add_differences(names, entries, entries_before);

    g_autoptr(GString) list = g_string_new(NULL);
    const char *name;
    json_t *unused;
    int count = 0;
    json_object_foreach(names, name, unused) {
        if (++count <= NAMES_MAX + 1)
            g_string_append_printf(list, "%s%.60s", count > 1 ? ", " : "",
                                   count <= NAMES_MAX ? name : "and more");
    }
    if (count > 0)
        say("slop: what was changed in the set-up (%s) holds only for %s. For all projects, change it in %s without slop.",
            list->str, format_text(config, "scope"), format_text(config, "agent"));
}

static void
watch(json_t *entries)
{
    bool was_lifted = false;
    for (bool has_ended = false; !has_ended;) {
        has_ended = poll(&(struct pollfd){PRELUDE_COMMAND_FD, POLLIN}, 1, WATCH_MILLISECONDS) > 0;
        was_lifted |= restore_all();
    }
    if (format_text(config, "setAside") != NULL)
        say("slop: settings that could not be read have been moved to %s.",
            format_text(config, "setAside"));
    if (was_lifted)
        say("slop: your deny and ask rules were changed in the Jail, and have been put back. To lift one, change it in %s without slop.",
            format_text(config, "agent"));
    tell_changes(entries);
}

int
main(void)
{
    config_text = lay_read(LAY_CONFIG_PATH);
    config = config_text != NULL ? json_loads(config_text->str, 0, NULL) : NULL;
    if (config == NULL) {
        fputs("slop-lay is started by slop.\n", stderr);
        return 2;
    }
    state = lay_decode(json_object_get(config, "state"));
    records = g_build_filename(state, LAY_RECORD, NULL);
    newest = g_build_filename(records, "newest", NULL);
    files = g_array_new(FALSE, FALSE, sizeof(LaidFile));

    char byte;
    signal(SIGPIPE, SIG_IGN);
    if (read(PRELUDE_CHANNEL_FD, &byte, 1) != 1)
        _exit(0);

    g_autoptr(GError) error = NULL;
    if (!lay_all(&error)) {
        say("error: %s", error->message);
        _exit(STATUS_REFUSED);
    }

    json_auto_t *entries = list_entries();
    if (write(PRELUDE_CHANNEL_FD, &byte, 1) == 1)
        watch(entries);
    _exit(0);
}
