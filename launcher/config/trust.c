#include "launcher/config/trust.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/moves.h"

#define RECORD_START "slop-trust 1\n"
#define IS_GONE " and is gone"

static char *
record_path(const Places *places, const char *path)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_build_filename(places->state, "trust", hash, NULL);
}

static GString *
record_new(const char *path, GBytes *text)
{
    GString *record = g_string_new(RECORD_START);
    g_string_append_len(record, path, (gssize)strlen(path) + 1);
    if (text == NULL)
        return record;
    return g_string_append_len(record, g_bytes_get_data(text, NULL),
                               (gssize)g_bytes_get_size(text));
}

char *
trust_file_in(const char *folder)
{
    return g_build_filename(folder, CONFIG_PROJECT_FILE, NULL);
}

/* What was accepted at @path, or NULL. A record that cannot be read still counts: it is then a NUL,
 * which is in no file that parses. */
static GBytes *
record_read(const Places *places, const char *path)
{
    g_autofree char *file = record_path(places, path);
    if (access(file, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return NULL;

    g_autoptr(GString) start = record_new(path, NULL);
    g_autofree char *stored = NULL;
    size_t length = 0;
    if (!g_file_get_contents(file, &stored, &length, NULL) || length < start->len ||
        memcmp(stored, start->str, start->len) != 0)
        return g_bytes_new_static("", 1);
    return g_bytes_new(stored + start->len, length - start->len);
}

static bool
record_write(const Places *places, const char *path, GBytes *text, GError **error)
{
    g_autofree char *file = record_path(places, path);
    g_autofree char *folder = g_path_get_dirname(file);
    g_autoptr(GString) record = record_new(path, text);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(file, record->str, (gssize)record->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

static bool
record_remove(const Places *places, const char *path, GError **error)
{
    g_autofree char *file = record_path(places, path);
    return unlink(file) == 0 || errno == ENOENT || fail_with(error, "cannot remove %s: %m", file);
}

/* Where the file at @path was before its folder moved, or NULL. */
static char *
find_old_path(const Places *places, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *old = moves_origin(places, folder);
    return old != NULL ? trust_file_in(old) : NULL;
}

/* Whether a path in @text, such as a mount of ../library, may lead elsewhere from @path than it did
 * from @origin. A backslash could spell the dots. */
static bool
may_mean_otherwise(GBytes *text, const char *origin, const char *path)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    g_autofree char *before = g_canonicalize_filename("../..", origin);
    g_autofree char *after = g_canonicalize_filename("../..", path);
    return size > 0 && !g_str_equal(before, after) &&
           (memmem(bytes, size, "..", 2) != NULL || memchr(bytes, '\\', size) != NULL);
}

/* The record from before a move comes first: any at @path is of a folder that was there earlier.
 * One that needs a new review gains a line, and so counts as changed. */
GBytes *
trust_read(const Places *places, const char *path)
{
    g_autofree char *origin = find_old_path(places, path);
    GBytes *text = origin != NULL ? record_read(places, origin) : NULL;
    if (text == NULL)
        return record_read(places, path);
    if (!may_mean_otherwise(text, origin, path))
        return text;

    g_autofree char *mark = g_strdup_printf("\n# moved %08x\n", g_random_int());
    return g_byte_array_free_to_bytes(
        g_byte_array_append(g_bytes_unref_to_array(text), (const guint8 *)mark, strlen(mark)));
}

Trust
trust_check(const Places *places, const char *path, GBytes *text)
{
    g_autoptr(GBytes) stored = trust_read(places, path);
    if (stored == NULL)
        return TRUST_NONE;
    bool is_same = text != NULL ? g_bytes_equal(stored, text) : g_bytes_get_size(stored) == 0;
    return is_same ? TRUST_GIVEN : TRUST_CHANGED;
}

bool
trust_follow(const Places *places, const char *root, GError **error)
{
    g_autofree char *path = trust_file_in(root);
    g_autofree char *origin = find_old_path(places, path);
    g_autoptr(GBytes) text = origin != NULL ? trust_read(places, path) : NULL;
    return text == NULL ||
           (record_write(places, path, text, error) && record_remove(places, origin, error));
}

/* The file in @folder, which may be NULL, if it was trusted with something in it. */
static char *
find_in(const Places *places, const char *folder)
{
    g_autofree char *path = folder != NULL ? trust_file_in(folder) : NULL;
    return path != NULL && trust_check(places, path, NULL) == TRUST_CHANGED ? g_steal_pointer(&path)
                                                                            : NULL;
}

/* The nearest from @folder upward, short of @top and of the folders that hold @top. */
static char *
find_upward(const Places *places, const char *folder, const char *top)
{
    if (path_is_within(top, folder))
        return NULL;
    g_autofree char *parent = g_path_get_dirname(folder);
    char *found = find_in(places, folder);
    return found != NULL ? found : find_upward(places, parent, top);
}

/* The whole record @name of @folder, or NULL. */
static char *
read_listed(const char *folder, const char *name, size_t *length)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    g_autofree char *record = NULL;
    return g_file_get_contents(file, &record, length, NULL) &&
                   g_str_has_prefix(record, RECORD_START)
               ? g_steal_pointer(&record)
               : NULL;
}

/* A Jail in one worktree can undo the pointers back to the others, so they are not asked for. */
static char *
find_in_other_worktrees(const Places *places, const Project *project)
{
    g_autofree char *own = project_claimed_git_dir(project->root, ".git");
    g_autofree char *list = g_build_filename(own, "worktrees", NULL);
    if (path_is_within(own, project->root) && access(list, F_OK) < 0)
        return NULL;

    char *found = find_in(places, project->repository);
    g_autofree char *folder = g_build_filename(places->state, "trust", NULL);
    g_autoptr(GDir) records = g_dir_open(folder, 0, NULL);
    for (const char *name;
         found == NULL && records != NULL && (name = g_dir_read_name(records)) != NULL;) {
        g_autofree char *record = read_listed(folder, name, NULL);
        if (record == NULL)
            continue;
        g_autofree char *root = g_path_get_dirname(record + strlen(RECORD_START));
        g_autofree char *theirs = project_claimed_git_dir(root, ".git");
        if (path_is_within(own, theirs))
            found = find_in(places, root);
    }
    return found;
}

/* A trusted file between the working directory and the root, as when a .git has been removed. */
static char *
find_below_root(const Places *places, const Project *project)
{
    return find_upward(places, project->directory, project->root);
}

char *
trust_find_in_force(const Places *places, const Project *project)
{
    char *found = find_below_root(places, project);
    if (found != NULL)
        return found;

    g_autofree char *path = trust_file_in(project->root);
    Trust own = trust_check(places, path, NULL);
    if (own != TRUST_NONE)
        return own == TRUST_CHANGED ? g_steal_pointer(&path) : NULL;

    g_autofree char *last = moves_last_path(places, project->root);
    found = find_in(places, last);
    if (found == NULL)
        found = find_upward(places, project->root, places->real_home);
    return found != NULL ? found : find_in_other_worktrees(places, project);
}

/* What is wrong with @text as the project's file at @path, or NULL. A missing file counts too: a
 * Jail can delete it, or make or undo a checkout, and so have the next launch fall back to the
 * user's default Account. A branch or a worktree without the file looks the same. */
static char *
find_objection(const Places *places, const Project *project, const char *path, GBytes *text)
{
    Trust trust = text != NULL ? trust_check(places, path, text) : TRUST_GIVEN;
    if (trust != TRUST_GIVEN)
        return g_strdup(trust == TRUST_CHANGED ? "has changed since you trusted it"
                                               : "is not trusted");

    g_autofree char *other =
        text != NULL ? find_below_root(places, project) : trust_find_in_force(places, project);
    if (other == NULL)
        return NULL;
    if (text != NULL)
        return g_strconcat("would take the place of ", other, NULL);
    return g_strconcat(other,
                       g_str_equal(other, path)
                           ? " was trusted" IS_GONE
                           : " was trusted, but this checkout has none of its own",
                       NULL);
}

bool
trust_require(const Places *places, const Project *project, GBytes *text, const TrustPrompt *prompt,
              GError **error)
{
    g_autofree char *path = trust_file_in(project->root);
    g_autofree char *state = find_objection(places, project, path, text);
    if (state == NULL || !prompt->ask(places, project, text, state, error))
        return state == NULL;
    g_autofree char *still = find_objection(places, project, path, text);
    if (still == NULL)
        return true;

    if (text != NULL)
        return fail_with(
            error, "%s %s. Accept it with `slop trust`, or ignore it with --no-project-config.",
            path, state);
    g_autofree char *fix = g_str_has_suffix(state, IS_GONE)
                               ? g_strdup("Put it back")
                               : g_strdup_printf("Copy it to %s, or name it with --config", path);
    return fail_with(error,
                     "%s, so its choice of Accounts and its other settings would not apply. %s. "
                     "To do without it, run: slop trust",
                     state, fix);
}

bool
trust_record(const Places *places, const Project *project, GBytes *text, GError **error)
{
    g_autofree char *path = trust_file_in(project->root);
    if (!trust_follow(places, project->root, error) || !record_write(places, path, text, error))
        return false;
    moves_note(places, project->root);

    for (;;) {
        g_autofree char *inner = find_below_root(places, project);
        if (inner == NULL || !trust_revoke(places, inner, error))
            return inner == NULL;
    }
}

bool
trust_revoke(const Places *places, const char *path, GError **error)
{
    g_autofree char *origin = find_old_path(places, path);
    return (origin == NULL || record_remove(places, origin, error)) &&
           record_remove(places, path, error);
}

json_t *
trust_list_below(const Places *places, const char *root)
{
    json_t *checksums = json_object();
    g_autofree char *folder = g_build_filename(places->state, "trust", NULL);
    g_autoptr(GDir) records = g_dir_open(folder, 0, NULL);
    for (const char *name; records != NULL && (name = g_dir_read_name(records)) != NULL;) {
        size_t length = 0;
        g_autofree char *record = read_listed(folder, name, &length);
        if (record == NULL || !path_is_within(record + strlen(RECORD_START), root))
            continue;
        g_autofree char *checksum =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, record, (gssize)length);
        json_object_set_new(checksums, name, json_string(checksum));
    }
    return checksums;
}

/* The nested column of keys.h. */
typedef struct {
    bool if_trusted, if_untrusted, if_strictest;

    /* Or this, which may take parts out of the value, and says whether the rest applies. */
    bool (*filter)(Config *config, bool is_trusted);
} NestedRule;

static void filter_layer(Config *config, bool is_trusted);

/* Without its command, a variable is copied from the outer Jail. */
static bool
filter_variables(Config *config, bool is_trusted)
{
    for (unsigned i = 0; i < config->variables->len; i++)
        g_clear_pointer(&((VariableEntry *)config->variables->pdata[i])->command, g_free);
    return is_trusted;
}

static bool
filter_profile(Config *config, bool is_trusted)
{
    static const char *const narrow[] = {"minimal", "immutable", NULL};
    const char *name = config->profile.name;
    return is_trusted || (name != NULL && (g_strv_contains(narrow, name) ||
                                           g_hash_table_contains(config->profiles, name)));
}

/* Of an untrusted file's, only the one that it selects is left. */
static bool
filter_profiles(Config *config, bool is_trusted)
{
    GHashTableIter iter;
    void *name, *layer;
    for (g_hash_table_iter_init(&iter, config->profiles);
         g_hash_table_iter_next(&iter, &name, &layer);) {
        if (is_trusted || g_strcmp0(name, config->profile.name) == 0)
            filter_layer(layer, is_trusted);
        else
            g_hash_table_iter_remove(&iter);
    }
    return true;
}

static bool
filter_agents(Config *config, bool is_trusted)
{
    g_autoptr(GList) layers = g_hash_table_get_values(config->agents);
    for (const GList *layer = layers; layer != NULL; layer = layer->next)
        filter_layer(layer->data, is_trusted);
    return is_trusted;
}

#define NESTED_ALWAYS .if_trusted = true, .if_untrusted = true
#define NESTED_NEVER .if_trusted = false
#define NESTED_IF_TRUSTED .if_trusted = true
#define NESTED_IF_STRICTEST .if_trusted = true, .if_strictest = true
#define NESTED_FILTERED(function) .filter = (&(function))

static const NestedRule nested_rules[] = {
#define ROW(name, member, type, where, merge, trust, inherit, nested, help) {NESTED_##nested},
#include "launcher/config/keys.h"
};

static void
filter_layer(Config *config, bool is_trusted)
{
    for (size_t i = 0; i < G_N_ELEMENTS(nested_rules); i++) {
        const NestedRule *rule = &nested_rules[i];
        const ConfigKey *key = &config_keys[i];
        bool is_strictest = rule->if_strictest && key->type->kind == VALUE_WORD &&
                            *(const unsigned *)CONFIG_VALUE(config, key) == 1;
        bool applies = rule->filter != NULL ? rule->filter(config, is_trusted)
                       : is_trusted         ? rule->if_trusted
                                            : rule->if_untrusted || is_strictest;
        if (!applies)
            config_unset(config, key);
    }
}

Config *
trust_parse_nested(const Places *places, const char *path, GBytes *text, const TrustPrompt *prompt,
                   GError **error)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    const char *trusted =
        json_string_value(json_object_get(json_object_get(places->outer, "trusted"), name));
    g_autoptr(GString) record = record_new(path, text);
    g_autofree char *checksum =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, record->str, (gssize)record->len);
    if (trusted != NULL && !g_str_equal(trusted, checksum))
        return fail_null(
            error,
            "%s is not as it was trusted when the outer Jail started. Restore it, trust it outside and start again, or ignore it with --no-project-config.",
            path);

    Config *config = config_parse(path, CONFIG_OF_PROJECT, text, places, error);
    if (config == NULL || text == NULL)
        return config;
    if (trusted == NULL)
        prompt->warn(path);
    filter_layer(config, trusted != NULL);
    return config;
}
