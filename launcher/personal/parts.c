#include "launcher/personal/parts.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "broker/wire.h"
#include "jail/control.h"
#include "launcher/personal/finder.h"
#include "launcher/personal/values.h"

#define RULES_SIZE_MAX (4 << 20)

/* What hooks and status lines of any agent keep in its folder. */
static const Part scripts[] = {
    {"hooks"},
    {"scripts"},
    {"*.{sh,py,js,mjs,cjs}"},
    {"lib", .inside = ""},
    {"utils", .inside = ""},
    {"package.json", .inside = ""},
    {"node_modules", PART_INSTALLED, .inside = ""},
    {0},
};

/* Of a marketplace, only the plugins come: it may be a whole project. */
static const char *const catalogues[] = {".claude-plugin/marketplace.json",
                                         ".agents/plugins/marketplace.json"};
static const Part catalogue = {.keys = "plugins metadata",
                               .pointer = "*",
                               .paths = "plugins.source plugins.source.path metadata.pluginRoot"};

/* One file or folder of a Part. */
typedef struct {
    Finder *finder;
    const Part *part;
    const char *path;
    const char *inside; /* or NULL */
    const char *real;
    const GString *text;
    bool is_unmasked;
} Found;

static bool
refuse(const char *path, const char *why, GError **error)
{
    return fail_with(error, "cannot read %s: %s.", path, why);
}

static GString *
read_noted(const Found *found, const char *real, size_t limit, GError **error)
{
    g_autoptr(GString) text = host_read(real, limit);
    if (text == NULL || strlen(text->str) != text->len) {
        refuse(real,
               text != NULL     ? "it is not UTF-8"
               : errno == EFBIG ? "it is too large, or no plain file"
                                : g_strerror(errno),
               error);
        return NULL;
    }
    ledger_note(found->finder->inventory->ledger, real, "", text);
    if (found->part->pointer == NULL)
        g_hash_table_add(found->finder->settings, g_strdup(real));
    return g_steal_pointer(&text);
}

static char *
extract(const void *data, GError **error)
{
    const Found *found = data;
    const Format *format = format_of_settings(found->path);
    json_auto_t *all = format_parse(format, found->text->str);
    if (all == NULL) {
        refuse(found->path, format == &format_json ? "it is no JSON object" : "it is not TOML",
               error);
        return NULL;
    }
    json_auto_t *tree =
        found->part->keys != NULL ? format_pick(all, found->part->keys) : json_incref(all);
    json_auto_t *condition = format_pick(tree, found->part->pointer);
    if (found->part->pointer != NULL && json_object_size(condition) == 0)
        json_object_clear(tree);
    if (!found->is_unmasked)
        personal_mask_secrets(tree, found->part);
    return json_dumps(tree, JSON_COMPACT);
}

static json_int_t
index_of(const Found *found)
{
    return found->part - found->finder->inventory->agent->parts;
}

static bool
is_unmasked(Inventory *inventory, const char *path)
{
    struct statx status;
    inventory_watch(inventory, inventory->places->masks, &status);
    g_autoptr(Records) records = records_load(inventory->places->masks, NULL);
    return records != NULL && host_stat(path, &status) &&
           records_lift_holds(records, path, &status);
}

static char *
extract_safely(const Found *found, GError **error)
{
    return ledger_is_tainted(found->finder->inventory->ledger, found->real)
               ? confined_call(extract, found, found->path, error)
               : extract(found, error);
}

static json_t *
read_values(const Found *found, GError **error)
{
    g_autoptr(GString) text = read_noted(found, found->real, ITEM_SIZE_MAX, error);
    Found read = *found;
    read.text = text;
    g_autofree char *extracted = text != NULL ? extract_safely(&read, error) : NULL;
    read.is_unmasked = extracted != NULL && strstr(extracted, VALUE_MASKED) != NULL &&
                       is_unmasked(found->finder->inventory, found->real);
    if (read.is_unmasked) {
        g_free(extracted);
        extracted = extract_safely(&read, error);
    }
    json_t *values = extracted != NULL ? json_loads(extracted, 0, NULL) : NULL;
    if (values == NULL && extracted != NULL)
        refuse(found->path, "it is nested too deeply", error);
    return values;
}

/* Of the members that come, as they are written. */
static char *
digest_keys(const Part *part, const char *path)
{
    g_autoptr(GString) text = host_read(path, ITEM_SIZE_MAX);
    json_auto_t *all = text != NULL ? format_parse(&format_json, text->str) : NULL;
    json_auto_t *picked = format_pick(all, part->keys);
    g_autofree char *dumped = json_dumps(picked, JSON_COMPACT);
    return all != NULL ? ledger_digest(&(GString){dumped, strlen(dumped)}) : NULL;
}

/* The agent writes such a file at each run, and seldom changes a key that comes. So those keys
 * stand for it, in place of what the stamp has got since it had this @length. */
static void
watch_keys(const Found *found, const char *digest, size_t length)
{
    Inventory *inventory = found->finder->inventory;
    json_object_set_new(inventory->summary, "busy",
                        json_pack("{sI so ss}", "part", index_of(found), "path",
                                  wire_path_new(found->path), "digest", digest));
    g_string_erase(inventory->stamp, (gssize)length,
                   (gssize)strlen(inventory->stamp->str + length) + 1);
}

bool
parts_keys_hold(const Places *places, const Agent *agent, const json_t *summary)
{
    const json_t *busy = json_object_get(summary, "busy");
    if (busy == NULL)
        return true;
    g_autofree char *path = wire_path_get(json_object_get(busy, "path"));
    g_autoptr(Exposure) exposure = agent_exposure_new(places, NULL);
    g_autofree char *digest =
        exposure_covers(exposure, path) ? NULL : digest_keys(personal_part(agent, busy), path);
    return g_strcmp0(digest, format_text(busy, "digest")) == 0;
}

static bool
add_settings(const Found *found, GError **error)
{
    Inventory *inventory = found->finder->inventory;
    json_t *values = read_values(found, error);
    if (values == NULL)
        return false;

    json_auto_t *name = wire_path_new(found->inside);
    json_object_set_new(json_object_get(inventory->summary, "settings"), json_string_value(name),
                        json_pack("{sI so so so}", "part", index_of(found), "path",
                                  wire_path_new(found->path), "real", wire_path_new(found->real),
                                  "values", values));
    return true;
}

/* A line that allows a command with a secret in it is of no use in a Jail. */
static char *
without_secrets(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_auto(GStrv) lines = g_strsplit(valid, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        if (strstr(*line, "\"allow\")") != NULL && values_hold_secret(*line, strlen(*line)))
            **line = '\0';
    g_autofree char *rest = g_strjoinv("\n", lines);
    return rules_judge_content("", rest, strlen(rest)) == NULL ? g_steal_pointer(&rest) : NULL;
}

static bool
add_rules(const Found *found, GError **error)
{
    g_autoptr(GString) text = read_noted(found, found->real, RULES_SIZE_MAX, error);
    g_autofree char *rules = text != NULL ? without_secrets(text->str) : NULL;
    if (rules == NULL)
        return text != NULL && refuse(found->path, "it holds a secret", error);
    json_auto_t *name = wire_path_new(found->inside);
    json_object_set_new(json_object_get(found->finder->inventory->summary, "rules"),
                        json_string_value(name),
                        json_pack("{sI ss}", "part", index_of(found), "text", rules));
    return true;
}

static void
add_entry(const Finder *finder, const char *path, const char *real, const char *inside,
          const char *flag)
{
    json_t *entry =
        json_pack("{so so so*}", "path", wire_path_new(path), "real", wire_path_new(real), "inside",
                  inside != NULL && *inside != '\0' ? wire_path_new(inside) : NULL);
    if (flag != NULL)
        json_object_set_new(entry, flag, json_true());
    json_array_append_new(json_object_get(finder->inventory->summary, "parts"), entry);
}

/* Inside, its text lies in the state directory, and so must what it imports from beside it. */
static void
add_context(const Found *found)
{
    Finder *finder = found->finder;
    json_t *summary = finder->inventory->summary;
    if (json_object_get(summary, "context") != NULL)
        return;
    add_entry(finder, found->path, found->real, NULL, NULL);
    json_object_set(summary, "context",
                    json_array_get(json_object_get(summary, "parts"),
                                   json_array_size(json_object_get(summary, "parts")) - 1));

    g_autofree char *folder = g_path_get_dirname(found->path);
    g_autoptr(GPtrArray) imports = finder_add_instructions(finder, found->path);
    for (unsigned i = 0; i < imports->len; i++) {
        const Link *import = imports->pdata[i];
        if (path_is_within(import->path, folder))
            add_entry(finder, import->path, import->text, import->path + strlen(folder) + 1,
                      "isCopied");
    }
}

/* At their own path, an agent would find instructions once more, as those of a folder above the
 * project. */
static void
add_files(const Found *found)
{
    PartKind kind = found->part->kind;
    add_entry(found->finder, found->path, found->real, found->inside,
              found->part->is_copied ? "isCopied" : NULL);
    finder_add(found->finder, found->real,
               kind == PART_INSTALLED ? FIND_PLAIN
               : kind == PART_FILES   ? FIND_NAMES
                                      : FIND_IMPORTS);
    if (kind != PART_INSTRUCTIONS)
        finder_place(found->finder, found->path, found->real);
}

static bool
add_restrictions(const Found *found, size_t stamp_length, GError **error)
{
    const Part *part = found->part;
    Finder *finder = found->finder;
    if (found->real == NULL)
        return refuse(found->path, "a link that a Jail could have made leads out of its project",
                      error);
    g_autofree char *digest = part->is_beside && g_str_equal(found->path, found->real) &&
                                      !ledger_is_tainted(finder->inventory->ledger, found->real)
                                  ? digest_keys(part, found->real)
                                  : NULL;
    if (!(part->kind == PART_RULES ? add_rules : add_settings)(found, error))
        return false;
    if (digest != NULL && finder->inventory->stamp->len > stamp_length)
        watch_keys(found, digest, stamp_length);
    if (part->pointer == NULL)
        add_entry(finder, found->path, found->real, NULL, "restricts");
    return true;
}

static bool
add_found(Finder *finder, const Part *part, const char *path, const char *inside, GError **error)
{
    size_t stamp_length = finder->inventory->stamp->len;
    g_autofree char *real = finder_follow(finder, NULL, path);
    bool is_read = part->kind == PART_SETTINGS || part->kind == PART_RULES;
    if (real == NULL && (!is_read || errno == ENOENT))
        return true;

    Found found = {finder, part, path, inside, real};
    g_autoptr(GError) flaw = NULL;
    if (!is_read)
        (part->kind == PART_CONTEXT ? add_context : add_files)(&found);
    else if (add_restrictions(&found, stamp_length, &flaw))
        return true;
    else if (part->kind == PART_RULES || part->restrictions != NULL)
        return fail_with(
            error,
            "%s It may hold deny rules, so the agent does not start without it. Correct or remove it.",
            flaw->message);
    else
        inventory_add_lack(finder->inventory, path, flaw->message, NULL);
    return true;
}

static bool
add_part(Finder *finder, const Part *part, GError **error)
{
    const Agent *agent = finder->inventory->agent;
    bool is_in_home = g_str_has_prefix(part->name, "~/");
    const char *name = part->name + (is_in_home ? 2 : 0);
    const char *start = is_in_home || (part->is_beside && g_getenv(agent->own.variable) == NULL)
                            ? finder->inventory->places->real_home
                            : finder->folder;
    g_autofree char *path = g_build_filename(start, name, NULL);
    if (strchr(name, '*') == NULL)
        return add_found(finder, part, path,
                         part->inside != NULL ? part->inside
                         : is_in_home         ? NULL
                                              : name,
                         error);

    g_autofree char *fixed = g_strndup(name, strcspn(name, "*"));
    g_autofree char *folder = g_build_filename(start, fixed, ".", NULL);
    if (part->kind == PART_RULES)
        g_free(finder_follow(finder, NULL, folder)); /* so that all in it is watched for Jails */
    g_auto(GStrv) matches = inventory_glob(finder->inventory, start, name);
    for (char **match = matches; *match != NULL; match++)
        if (!add_found(finder, part, *match, *match + strlen(start) + 1, error))
            return false;
    return true;
}

static bool
add_parts(Finder *finder, const Part *parts, bool restrictions, GError **error)
{
    for (const Part *part = parts; part->name != NULL; part++)
        if ((part->kind == PART_SETTINGS || part->kind == PART_RULES) == restrictions &&
            !add_part(finder, part, error))
            return false;
    return true;
}

static void
add_plugin(const Spot *spot, const char *path, bool is_whole, void *data)
{
    const Found *found = data;
    if (is_whole)
        finder_add_named(found->finder, found->real, path, true);
}

/* Returns whether @path is one. */
static bool
add_marketplace(Finder *finder, const char *from, const char *path)
{
    g_autofree char *root = path_real(path);
    bool is_one = false;
    for (size_t i = 0; i < G_N_ELEMENTS(catalogues); i++) {
        g_autofree char *file = g_build_filename(path, catalogues[i], NULL);
        g_autofree char *real = access(file, F_OK) == 0 ? finder_follow(finder, from, file) : NULL;
        Found found = {finder, &catalogue, file, NULL, real};
        json_auto_t *values = real != NULL ? read_values(&found, NULL) : NULL;
        if (values == NULL)
            continue;
        is_one = true;
        finder_add_named(finder, from, file, true);
        personal_find_paths(values, &catalogue, path, finder->inventory->places->real_home,
                            add_plugin, &found);
    }
    if (is_one)
        finder_place(finder, path, root);
    return is_one;
}

/* What one project's settings name is not for the others. */
static void
add_path(const Spot *spot, const char *path, bool is_whole, void *data)
{
    const Found *found = data;
    Finder *finder = found->finder;
    if (is_whole && is_among(spot->key, "*source.path marketplaces.*") &&
        add_marketplace(finder, found->real, path))
        return;
    if (!g_str_has_prefix(spot->key, "projects."))
        finder_add_named(finder, found->real, path, is_whole);
    else if (!ledger_is_tainted(finder->inventory->ledger, found->real))
        json_array_append_new(json_object_get(finder->inventory->summary, "programs"),
                              wire_path_new(path));
}

static void
add_named(Finder *finder)
{
    const Inventory *inventory = finder->inventory;
    const char *name;
    json_t *file;
    json_object_foreach(json_object_get(inventory->summary, "settings"), name, file) {
        const Part *part = personal_part(inventory->agent, file);
        g_autofree char *real = wire_path_get(json_object_get(file, "real"));
        personal_find_paths(json_object_get(file, "values"), part, finder->folder,
                            inventory->places->real_home, add_path,
                            &(Found){finder, part, .real = real});
    }
}

/* Settings come first, so that no folder brings them with their secrets. */
Inventory *
parts_find(const Places *places, const Agent *agent, GError **error)
{
    g_autoptr(Inventory) inventory = inventory_new(places, agent);
    g_auto(Finder) finder;
    finder_init(&finder, inventory);
    json_object_set_new(inventory->summary, "folder", wire_path_new(finder.folder));
    if (!add_parts(&finder, agent->parts, true, error) ||
        !add_parts(&finder, agent->parts, false, error) ||
        !add_parts(&finder, scripts, false, error))
        return NULL;
    add_named(&finder);
    finder_finish(&finder);
    return g_steal_pointer(&inventory);
}
