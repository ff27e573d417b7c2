#include "launcher/personal/parts.h"

#include <errno.h>
#include <string.h>

#include "broker/wire.h"
#include "launcher/personal/finder.h"
#include "launcher/personal/values.h"

#define RULES_SIZE_MAX (4 << 20)

/* What hooks and status lines of any agent keep in its folder. */
static const Part scripts[] = {{"hooks"}, {"scripts"}, {"*.{sh,py,js,mjs,cjs}"}, {0}};

/* One file or folder of a Part. */
typedef struct {
    Finder *finder;
    const Part *part;
    const char *path;
    const char *inside; /* or NULL */
    const char *real;
    const GString *text;
} Found;

static bool
refuse(const char *path, const char *why, GError **error)
{
    return fail_with(
        error,
        "cannot read %s: %s. It may hold deny rules, so the agent does not start without it. Correct or remove it.",
        path, why);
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
    personal_mask_secrets(tree, found->part);
    return json_dumps(tree, JSON_COMPACT);
}

static json_int_t
index_of(const Found *found)
{
    return found->part - found->finder->inventory->agent->parts;
}

static bool
add_settings(const Found *found, GError **error)
{
    Inventory *inventory = found->finder->inventory;
    g_autoptr(GString) text = read_noted(found, found->real, ITEM_SIZE_MAX, error);
    Found read = *found;
    read.text = text;
    g_autofree char *extracted = text == NULL ? NULL
                                 : ledger_is_tainted(inventory->ledger, found->real)
                                     ? confined_call(extract, &read, found->path, error)
                                     : extract(&read, error);
    json_t *values = extracted != NULL ? json_loads(extracted, 0, NULL) : NULL;
    if (values == NULL)
        return extracted != NULL && refuse(found->path, "it is nested too deeply", error);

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
add_found(Finder *finder, const Part *part, const char *path, const char *inside, GError **error)
{
    bool is_read = part->kind == PART_SETTINGS || part->kind == PART_RULES;
    g_autofree char *real = finder_follow(finder, NULL, path);
    if (real == NULL && is_read && errno != ENOENT)
        return refuse(path, "a link that a Jail could have made leads out of its project", error);
    if (real == NULL)
        return true;

    Found found = {finder, part, path, inside, real};
    if (!is_read)
        (part->kind == PART_CONTEXT ? add_context : add_files)(&found);
    else if (part->pointer == NULL)
        add_entry(finder, path, real, NULL, "restricts");
    return !is_read || (part->kind == PART_RULES ? add_rules : add_settings)(&found, error);
}

/* A pattern's matches change with the folder that it starts in. */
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
    inventory_watch(finder->inventory, folder, &(struct statx){0});
    if (part->kind == PART_RULES)
        g_free(finder_follow(finder, NULL, folder)); /* so that all in it is watched for Jails */
    g_auto(GStrv) matches = path_glob(start, name);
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

/* What one project's settings name is not for the others. */
static void
add_path(const Spot *spot, const char *path, bool is_whole, void *data)
{
    const Found *found = data;
    Finder *finder = found->finder;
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
    return g_steal_pointer(&inventory);
}
