#include "launcher/personal/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "accounts/tree.h"
#include "broker/wire.h"
#include "jail/control.h"
#include "launcher/agents/lay/config.h"
#include "launcher/personal/values.h"
#include "vault/lock.h"

#define STAMP_SIZE_MAX (256 << 20)
#define SERVER_FILES "*mcp.json */plugin.json */gemini-extension.json */agents/*.toml"
#define LOCK_SECONDS 60

typedef struct {
    Inventory *inventory;
    const char *folder;
    int top; /* -1 in a dry run */
    bool is_same_recipe;
    Records *records; /* or NULL */
    GHashTable *kept; /* the items' paths, and the folders above them */
} Update;

static char *
path_of(const Places *places, const Agent *agent, const char *name)
{
    g_autofree char *own = inventory_name(places, agent);
    g_autofree char *folder = ledger_folder(places, own);
    return g_build_filename(folder, name, NULL);
}

char *
copy_folder(const Places *places, const Agent *agent)
{
    return path_of(places, agent, "files");
}

/* All projects share the copy, so only the user's own rules for secrets count. */
static char *
describe_recipe(const Agent *agent, const Config *user)
{
    static GString *rules;
    static const char *fingerprint;
    if (rules == NULL) {
        rules = g_string_new(NULL);
        conf_add_all(rules, GUARD_CONF_NAME_RULE, user->filesystem.name_rules);
        conf_add_all(rules, GUARD_CONF_CONTENT_RULE, user->filesystem.content_rules);
        fingerprint = rules_init(rules);
    }
    struct statx program = {0};
    statx(AT_FDCWD, "/proc/self/exe", 0, STATX_MTIME | STATX_SIZE, &program);
    g_autofree char *digest = ledger_digest(rules);
    return g_strdup_printf("%lld %llu %s %s %d", program.stx_mtime.tv_sec, program.stx_size,
                           fingerprint, digest, g_getenv(agent->own.variable) != NULL);
}

static GString *
read_stamp(const Places *places, const Agent *agent)
{
    g_autofree char *path = path_of(places, agent, "stamp");
    g_autoptr(GString) stamp = host_read(path, STAMP_SIZE_MAX);
    return stamp != NULL && strlen(stamp->str) < stamp->len ? g_steal_pointer(&stamp) : NULL;
}

/* A folder that is mounted as it is may have become a project's. */
static bool
has_tainted_mount(const Places *places, const json_t *summary)
{
    const json_t *mounts = json_object_get(summary, "mounts");
    g_autoptr(Exposure) exposure =
        json_array_size(mounts) > 0 ? agent_exposure_new(places, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        g_autofree char *path = wire_path_get(json_array_get(mounts, i));
        if (exposure_covers(exposure, path))
            return true;
    }
    return false;
}

json_t *
copy_find(const Places *places, const Agent *agent, const Config *user, bool *is_current)
{
    g_autofree char *recipe = describe_recipe(agent, user);
    g_autofree char *folder = copy_folder(places, agent);
    g_autoptr(GString) stamp = read_stamp(places, agent);
    *is_current = false;
    if (stamp == NULL || !g_str_equal(stamp->str, recipe) || host_type(folder) != S_IFDIR)
        return NULL;

    const char *text = stamp->str + strlen(recipe) + 1;
    g_autofree char *settings = agent_settings_folder(agent, places->real_home);
    json_t *summary = json_loads(text, 0, NULL);
    *is_current =
        summary != NULL &&
        inventory_stamp_holds(settings, text + strlen(text) + 1, stamp->str + stamp->len) &&
        !has_tainted_mount(places, summary);
    return summary;
}

int
copy_lock(const Places *places, const Agent *agent, GError **error)
{
    g_autofree char *folder = copy_folder(places, agent);
    g_mkdir_with_parents(folder, 0700);
    g_autofree char *above = path_of(places, agent, NULL);
    g_autofd int fd = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && lock_or_say(fd, LOCK_SECONDS, "copy your set-up")
               ? g_steal_fd(&fd)
               : fail_negative(error, "cannot lock %s: %m", above);
}

static char *
mask_values(const void *data, GError **error)
{
    const Link *file = data;
    const Format *format = format_of_settings(file->path);
    json_auto_t *tree = format_parse(format, file->text);
    json_auto_t *before = json_deep_copy(tree);
    personal_mask_secrets(tree, &(Part){0});
    return tree != NULL && !json_equal(before, tree) ? format_write(format, tree) : g_strdup("");
}

/* A plugin or a subagent may bring servers of its own. Returns whether @text had their secrets. */
static bool
mask_servers(Update *update, const char *path, const InventoryItem *item, GString *text)
{
    g_autofree char *masked =
        is_among(path, SERVER_FILES) && values_hold_secret(text->str, text->len)
            ? confined_call(mask_values, &(Link){(char *)path, text->str}, path, NULL)
            : g_strdup("");
    if (masked != NULL && *masked == '\0')
        return false;
    inventory_watch(update->inventory, update->inventory->places->masks, &(struct statx){0});
    if (update->records != NULL && records_lift_holds(update->records, path, &item->status))
        return true;
    g_string_assign(text, masked != NULL ? masked : "");
    if (strstr(path, "/marketplaces/") == NULL) /* most of those are not installed */
        inventory_add_lack(update->inventory, path,
                           "values in it seem to be secrets, and are masked", "slop unmask");
    return true;
}

/* The folder in the copy that is to hold @path. */
static int
make_room(const Update *update, const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    return host_make_folders(update->top, above + 1, 0700);
}

/* A copy has the time of its original's last change, by which it is known to be current. */
static bool
put_file(Update *update, const char *path, const InventoryItem *item, GError **error)
{
    struct statx like = item->status, found;
    if (update->top >= 0 && update->is_same_recipe &&
        host_stat_below(update->top, path + 1, &found) &&
        host_nanoseconds(found.stx_mtime) == host_nanoseconds(like.stx_ctime) &&
        found.stx_size == like.stx_size && S_ISREG(found.stx_mode))
        return true;

    g_autoptr(GString) text = host_read(path, ITEM_SIZE_MAX);
    g_autofree char *digest = text != NULL ? ledger_digest(text) : NULL;
    if (text == NULL || !g_str_equal(digest, item->text))
        return fail_as(ERROR_STALE, error, "%s keeps changing. Launch again.", path);

    bool has_secrets = mask_servers(update, path, item, text);
    Verdict verdict = verdict_on_copy(update->records, path, &item->status, text);
    const char *reason = verdict.reason;
    if (reason != NULL || verdict.is_lifted)
        inventory_watch(update->inventory, update->inventory->places->masks, &(struct statx){0});
    g_autofree char *why = g_strdup_printf("it seems to hold a secret (%s)", reason);
    if (reason != NULL)
        inventory_add_lack(update->inventory, path, why, "slop unmask");
    if (update->top < 0)
        return true;

    bool is_final = reason == NULL && !verdict.is_lifted && !has_secrets && item->is_settled;
    like.stx_mtime = is_final ? like.stx_ctime : (struct statx_timestamp){0};
    const char *name = strrchr(path, '/') + 1;
    g_autofd int folder = make_room(update, path);
    g_autofree char *there = g_strconcat(update->folder, path, NULL);
    bool done = folder >= 0 && (reason == NULL ? host_put(folder, name, text, &like)
                                               : disk_place_link(GUARD_CLOSED_FILE, there));
    return done || fail_with(error, "cannot copy %s to %s: %m", path, update->folder);
}

static bool
put_other(const Update *update, const char *path, const InventoryItem *item, GError **error)
{
    const Inventory *inventory = update->inventory;
    const char *name = strrchr(path, '/') + 1;
    g_autofd int folder = make_room(update, path);
    bool done = folder >= 0;
    if (done && item->kind == ITEM_LINK) {
        bool is_copied = g_hash_table_contains(update->kept, item->text);
        g_autofree char *text =
            is_copied ? g_strconcat(LAY_COPIES "/", inventory->agent->name, item->text, NULL)
                      : g_strdup(item->text);
        g_autofree char *link = g_strconcat(update->folder, path, NULL);
        done = disk_place_link(text, link);
    } else if (done) {
        done = mkdirat(folder, name, 0700) == 0 || errno == EEXIST;
    }
    return done || fail_with(error, "cannot copy %s to %s: %m", path, update->folder);
}

/* Removes what is not kept below @path, and what is a folder where none is to be, or the reverse.
 */
static void
prune(const Update *update, const char *path)
{
    g_autoptr(DIR) entries = host_list_below(update->top, *path != '\0' ? path + 1 : "");
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_strconcat(path, "/", entry->d_name, NULL);
        g_autofree char *there = g_strconcat(update->folder, below, NULL);
        const InventoryItem *item = g_hash_table_lookup(update->inventory->items, below);
        bool is_folder = item == NULL || item->kind == ITEM_FOLDER;
        if (!g_hash_table_contains(update->kept, below) || is_folder != (entry->d_type == DT_DIR))
            tree_remove(there);
        else if (is_folder)
            prune(update, below);
    }
}

static GHashTable *
list_kept(GHashTable *items)
{
    GHashTable *kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    const char *path;
    for (g_hash_table_iter_init(&each, items);
         g_hash_table_iter_next(&each, (void **)&path, NULL);) {
        g_autofree char *above = g_strdup(path);
        while (*above != '\0' && g_hash_table_add(kept, g_strdup(above)))
            *strrchr(above, '/') = '\0';
    }
    return kept;
}

static bool
write_stamp(const Inventory *inventory, const char *recipe, GError **error)
{
    g_autofree char *summary = json_dumps(inventory->summary, JSON_COMPACT);
    g_autofree char *path = path_of(inventory->places, inventory->agent, "stamp");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s%c%s%c", recipe, '\0', summary, '\0');
    g_string_append_len(text, inventory->stamp->str, (gssize)inventory->stamp->len);
    return host_replace(path, text, false) || fail_with(error, "cannot write %s: %m", path);
}

bool
copy_update(Inventory *inventory, const Config *user, bool is_dry, GError **error)
{
    const Places *places = inventory->places;
    g_autofree char *recipe = describe_recipe(inventory->agent, user);
    g_autofree char *folder = copy_folder(places, inventory->agent);
    g_autoptr(GString) before = read_stamp(places, inventory->agent);
    g_autofd int top = is_dry ? -1 : path_open_real(folder, O_PATH | O_DIRECTORY);
    if (!is_dry && top < 0)
        return fail_with(error, "cannot open %s: %m", folder);

    g_autoptr(GHashTable) kept = list_kept(inventory->items);
    g_autoptr(Records) records =
        g_hash_table_size(kept) > 0 ? records_load(places->masks, NULL) : NULL;
    Update update = {inventory, folder, top, before != NULL && g_str_equal(before->str, recipe),
                     records,   kept};
    if (!is_dry)
        prune(&update, "");

    g_autoptr(GList) paths =
        g_list_sort(g_hash_table_get_keys(inventory->items), (GCompareFunc)strcmp);
    for (const GList *path = paths; path != NULL; path = path->next) {
        const InventoryItem *item = g_hash_table_lookup(inventory->items, path->data);
        if (item->kind == ITEM_FILE ? !put_file(&update, path->data, item, error)
                                    : !is_dry && !put_other(&update, path->data, item, error))
            return false;
    }
    return is_dry || write_stamp(inventory, recipe, error);
}

void
copy_expire(const Places *places, const char *name)
{
    g_autofree char *folder = ledger_folder(places, name);
    g_autofree char *path = g_build_filename(folder, "stamp", NULL);
    unlink(path);
}
