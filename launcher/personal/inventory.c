#include "launcher/personal/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "broker/wire.h"
#include "launcher/personal/values.h"
#include "launcher/personal/walk.h"

#define ABSENT "-" /* the signature of what is not there */
#define RULES_SIZE_MAX (4 << 20)

/* What hooks and status lines of any agent keep in its folder. */
static const Part scripts[] = {{"hooks"}, {"scripts"}, {"*.{sh,py,js,mjs,cjs}"}, {0}};

static char *
sign_path(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, status) == 0
               ? walk_sign(status)
               : g_strdup(ABSENT);
}

bool
inventory_watch(Inventory *inventory, const char *path, struct statx *status)
{
    g_autofree char *signature = sign_path(path, status);
    g_string_append_printf(inventory->stamp, "%s %s%c", signature, path, '\0');
    return !g_str_equal(signature, ABSENT);
}

bool
inventory_stamp_holds(const char *start, const char *end)
{
    for (; start < end; start += strlen(start) + 1) {
        size_t length = strcspn(start, " ");
        if (length == 0 || start[length] == '\0')
            return false;
        g_autofree char *signature = sign_path(start + length + 1, &(struct statx){0});
        if (strlen(signature) != length || memcmp(signature, start, length) != 0)
            return false;
    }
    return true;
}

void
inventory_add_lack(Inventory *inventory, const char *path, const char *why, const char *command)
{
    json_t *lacks = json_object_get(inventory->summary, "lacks");
    json_auto_t *lack =
        json_pack("{so ss ss*}", "path", wire_path_new(path), "why", why, "command", command);
    if (!json_equal(lack, json_array_get(lacks, json_array_size(lacks) - 1)))
        json_array_append(lacks, lack);
}

/* One file or folder of a Part. */
typedef struct {
    Walk *walk;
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
    ledger_note(found->walk->inventory->ledger, real, "", text);
    if (found->part->pointer == NULL)
        g_hash_table_add(found->walk->settings, g_strdup(real));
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
    return found->part - found->walk->inventory->agent->parts;
}

static bool
add_settings(const Found *found, GError **error)
{
    Inventory *inventory = found->walk->inventory;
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
    json_object_set_new(json_object_get(found->walk->inventory->summary, "rules"),
                        json_string_value(name),
                        json_pack("{sI ss}", "part", index_of(found), "text", rules));
    return true;
}

static void
add_entry(const Walk *walk, const char *path, const char *real, const char *inside,
          const char *flag)
{
    json_t *entry =
        json_pack("{so so so*}", "path", wire_path_new(path), "real", wire_path_new(real), "inside",
                  inside != NULL && *inside != '\0' ? wire_path_new(inside) : NULL);
    if (flag != NULL)
        json_object_set_new(entry, flag, json_true());
    json_array_append_new(json_object_get(walk->inventory->summary, "parts"), entry);
}

/* Inside, its text lies in the state directory, and so must what it imports from beside it. */
static void
add_context(const Found *found)
{
    Walk *walk = found->walk;
    json_t *summary = walk->inventory->summary;
    if (json_object_get(summary, "context") != NULL)
        return;
    add_entry(walk, found->path, found->real, NULL, NULL);
    json_object_set(summary, "context",
                    json_array_get(json_object_get(summary, "parts"),
                                   json_array_size(json_object_get(summary, "parts")) - 1));

    g_autofree char *folder = g_path_get_dirname(found->path);
    g_autoptr(GPtrArray) imports = walk_add_instructions(walk, found->path);
    for (unsigned i = 0; i < imports->len; i++) {
        const Link *import = imports->pdata[i];
        if (path_is_within(import->path, folder))
            add_entry(walk, import->path, import->text, import->path + strlen(folder) + 1,
                      "isCopied");
    }
}

/* At their own path, an agent would find instructions once more, as those of a folder above the
 * project. */
static void
add_files(const Found *found)
{
    PartKind kind = found->part->kind;
    add_entry(found->walk, found->path, found->real, found->inside,
              found->part->is_copied ? "isCopied" : NULL);
    walk_add(found->walk, found->real,
             kind == PART_INSTALLED ? WALK_PLAIN
             : kind == PART_FILES   ? WALK_NAMES
                                    : WALK_IMPORTS);
    if (kind != PART_INSTRUCTIONS)
        walk_place(found->walk, found->path, found->real);
}

static bool
add_found(Walk *walk, const Part *part, const char *path, const char *inside, GError **error)
{
    bool is_read = part->kind == PART_SETTINGS || part->kind == PART_RULES;
    g_autofree char *real = walk_follow(walk, NULL, path);
    if (real == NULL && is_read && errno != ENOENT)
        return refuse(path, "a link that a Jail could have made leads out of its project", error);
    if (real == NULL)
        return true;

    Found found = {walk, part, path, inside, real};
    if (!is_read)
        (part->kind == PART_CONTEXT ? add_context : add_files)(&found);
    else if (part->pointer == NULL)
        add_entry(walk, path, real, NULL, "restricts");
    return !is_read || (part->kind == PART_RULES ? add_rules : add_settings)(&found, error);
}

/* A pattern's matches change with the folder that it starts in. */
static bool
add_part(Walk *walk, const Part *part, GError **error)
{
    const Agent *agent = walk->inventory->agent;
    bool is_in_home = g_str_has_prefix(part->name, "~/");
    const char *name = part->name + (is_in_home ? 2 : 0);
    const char *start = is_in_home || (part->is_beside && g_getenv(agent->own.variable) == NULL)
                            ? walk->inventory->places->real_home
                            : walk->folder;
    g_autofree char *path = g_build_filename(start, name, NULL);
    if (strchr(name, '*') == NULL)
        return add_found(walk, part, path,
                         part->inside != NULL ? part->inside
                         : is_in_home         ? NULL
                                              : name,
                         error);

    g_autofree char *fixed = g_strndup(name, strcspn(name, "*"));
    g_autofree char *folder = g_build_filename(start, fixed, ".", NULL);
    inventory_watch(walk->inventory, folder, &(struct statx){0});
    if (part->kind == PART_RULES)
        g_free(walk_follow(walk, NULL, folder)); /* so that all in it is watched for Jails */
    g_auto(GStrv) matches = path_glob(start, name);
    for (char **match = matches; *match != NULL; match++)
        if (!add_found(walk, part, *match, *match + strlen(start) + 1, error))
            return false;
    return true;
}

static bool
add_parts(Walk *walk, const Part *parts, bool restrictions, GError **error)
{
    for (const Part *part = parts; part->name != NULL; part++)
        if ((part->kind == PART_SETTINGS || part->kind == PART_RULES) == restrictions &&
            !add_part(walk, part, error))
            return false;
    return true;
}

/* What one project's settings name is not for the others. */
static void
add_path(const Spot *spot, const char *path, bool is_whole, void *data)
{
    const Found *found = data;
    Walk *walk = found->walk;
    if (!g_str_has_prefix(spot->key, "projects."))
        walk_add_named(walk, found->real, path, is_whole);
    else if (!ledger_is_tainted(walk->inventory->ledger, found->real))
        json_array_append_new(json_object_get(walk->inventory->summary, "programs"),
                              wire_path_new(path));
}

static void
add_named(Walk *walk)
{
    const Inventory *inventory = walk->inventory;
    const char *name;
    json_t *file;
    json_object_foreach(json_object_get(inventory->summary, "settings"), name, file) {
        const Part *part = personal_part(inventory->agent, file);
        g_autofree char *real = wire_path_get(json_object_get(file, "real"));
        personal_find_paths(json_object_get(file, "values"), part, walk->folder,
                            inventory->places->real_home, add_path,
                            &(Found){walk, part, .real = real});
    }
}

char *
inventory_name(const Places *places, const Agent *agent)
{
    g_autofree char *folder = agent_settings_folder(agent, places->real_home);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    return g_strdup_printf("%s-%.8s", agent->name, hash);
}

const Part *
personal_part(const Agent *agent, const json_t *entry)
{
    return &agent->parts[json_integer_value(json_object_get(entry, "part"))];
}

static void
item_free(void *item)
{
    g_free(((Item *)item)->text);
    g_free(item);
}

/* Settings come first, so that no folder brings them with their secrets. */
Inventory *
inventory_take(const Places *places, const Agent *agent, GError **error)
{
    g_autofree char *name = inventory_name(places, agent);
    g_autoptr(Inventory) inventory = g_new(Inventory, 1);
    *inventory = (Inventory){agent,
                             places,
                             ledger_open(places, name),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free),
                             g_string_new(NULL),
                             json_pack("{s[] s{} s{} s{} s[] s[] s[]}", "parts", "settings",
                                       "rules", "places", "mounts", "programs", "lacks")};
    g_auto(Walk) walk;
    walk_init(&walk, inventory);
    json_object_set_new(inventory->summary, "folder", wire_path_new(walk.folder));
    if (!add_parts(&walk, agent->parts, true, error) ||
        !add_parts(&walk, agent->parts, false, error) || !add_parts(&walk, scripts, false, error))
        return NULL;
    add_named(&walk);
    return g_steal_pointer(&inventory);
}

void
inventory_free(Inventory *inventory)
{
    ledger_free(inventory->ledger);
    g_hash_table_unref(inventory->items);
    g_string_free(inventory->stamp, TRUE);
    json_decref(inventory->summary);
    g_free(inventory);
}
