#include "launcher/personal/finder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "broker/wire.h"
#include "launcher/personal/private.h"
#include "launcher/personal/values.h"

#define ITEMS_MAX 100000
#define BYTES_MAX ((size_t)1 << 30)
#define DEPTH_MAX 64 /* of folders, links and imports together */
#define TEXT_SIZE_MAX (1 << 20)

#define RECORDS ".git __pycache__ .in_use .orphaned_at *.log *.jsonl"
#define HOOKS_RECORDS "*/hooks/log */hooks/logs */hooks/*.db* */hooks/*.sqlite*"

void
finder_init(Finder *finder, Inventory *inventory)
{
    const Places *places = inventory->places;
    char *folder = agent_settings_folder(inventory->agent, places->real_home);
    *finder = (Finder){inventory,
                       folder,
                       path_real(folder),
                       agent_settings_folder(inventory->agent, places->home),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       g_ptr_array_new_with_free_func(g_free)};
}

void
finder_clear(Finder *finder)
{
    g_free(finder->folder);
    g_free(finder->real_folder);
    g_free(finder->spelled_folder);
    g_hash_table_unref(finder->settings);
    g_ptr_array_unref(finder->wanted);
}

static InventoryItem *
add_item(Finder *finder, const char *path, int kind, const char *text)
{
    InventoryItem *item = g_new0(InventoryItem, 1);
    item->kind = kind;
    item->text = g_strdup(text);
    g_hash_table_insert(finder->inventory->items, g_strdup(path), item);
    return item;
}

char *
finder_follow(Finder *finder, const char *from, const char *path)
{
    Inventory *inventory = finder->inventory;
    g_autoptr(Trace) trace = path_trace(path);
    struct statx status;
    inventory_watch(inventory, path, &status);
    for (unsigned i = 0; i < trace->links->len; i++)
        inventory_watch(inventory, ((const Link *)trace->links->pdata[i])->path, &status);

    /* What is missing leads nowhere, and needs no verdict yet. */
    bool may = ledger_follow(inventory->ledger, trace->exists ? from : NULL, trace);
    if (!g_str_equal(trace->real, path))
        inventory_watch(inventory, trace->real, &status);
    if (!may && trace->exists)
        inventory_add_lack(inventory, trace->real,
                           "a link or a name that a Jail could have written leads there",
                           "slop approve");
    errno = trace->exists ? EPERM : ENOENT;
    return may && trace->exists ? g_steal_pointer(&trace->real) : NULL;
}

/* The copy gets the links on the way too. */
static void
add_links(Finder *finder, const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    for (unsigned i = 0; i < trace->links->len; i++) {
        const char *link = ((const Link *)trace->links->pdata[i])->path;
        g_autofree char *real = path_real(link);
        add_item(finder, link, ITEM_LINK, real);
    }
}

void
finder_place(Finder *finder, const char *path, const char *real)
{
    json_t *places = json_object_get(finder->inventory->summary, "places");
    const char *const both[] = {path, real};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        json_auto_t *key = wire_path_new(both[i]);
        json_object_set_new(places, json_string_value(key), wire_path_new(real));
    }
    add_links(finder, path);
}

static void
bring(Finder *finder, const char *from, const char *path, FindScope scope)
{
    g_autofree char *real = finder_follow(finder, from, path);
    if (real == NULL)
        return;
    finder_add(finder, real, scope);
    if (g_hash_table_contains(finder->inventory->items, real))
        finder_place(finder, path, real);
}

static bool
is_script(const char *path)
{
    char start[2] = "";
    g_autofree char *real = path_real(path);
    g_autofd int fd = host_type(real) == S_IFREG ? host_open(real, O_RDONLY) : -1;
    return fd >= 0 && (is_among(path, VALUE_SCRIPTS) ||
                       (read(fd, start, sizeof start) == 2 && memcmp(start, "#!", 2) == 0));
}

static bool
is_in_own_folder(const Finder *finder, const char *path)
{
    return path_is_within(path, finder->folder) || path_is_within(path, finder->real_folder) ||
           path_is_within(path, finder->spelled_folder);
}

void
finder_add_named(Finder *finder, const char *from, const char *named, bool is_whole)
{
    g_autofree char *path = g_canonicalize_filename(named, "/");
    g_autofree char *folder = g_path_get_dirname(path);
    if (system_holds(path) || path_is_within(path, "/dev") || path_is_within(path, "/proc"))
        return;
    ledger_note_name(finder->inventory->ledger, from, path);
    if (!inventory_watch(finder->inventory, path, &(struct statx){0}))
        return;

    /* A script of the agent's own has its modules beside it. */
    bool is_own = is_in_own_folder(finder, path);
    bool is_program =
        !is_whole && g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0;
    if (is_whole || (is_own ? g_str_has_suffix(path, ".md") : !is_program && is_script(path))) {
        bring(finder, from, path, FIND_NAMES);
    } else if (is_own && (is_program || is_script(path))) {
        g_autofree char *real = path_real(folder);
        bring(finder, from, g_str_equal(real, finder->real_folder) ? path : folder, FIND_NAMES);
    } else if (is_own) {
        g_ptr_array_add(finder->wanted, g_steal_pointer(&path));
    } else if (is_program) {
        g_autofree char *real = finder_follow(finder, from, path);
        if (real != NULL && is_script(path))
            bring(finder, from, path, FIND_NAMES);
        if (real != NULL)
            json_array_append_new(json_object_get(finder->inventory->summary, "programs"),
                                  wire_path_new(path));
    }
}

static void add_imports(Finder *finder, const char *from, const char *path, const char *text,
                        FindScope scope);

/* Where it is spelled decides what it imports in turn. */
static void
add_import(Finder *finder, const char *from, const char *path)
{
    g_autofree char *real = link_list_has(finder->imports, path) || finder->depth == DEPTH_MAX
                                ? NULL
                                : finder_follow(finder, from, path);
    if (real == NULL)
        return;
    finder_add(finder, real, FIND_NAMES);
    if (!g_hash_table_contains(finder->inventory->items, real))
        return;
    if (from != NULL) {
        finder_place(finder, path, real);
        link_list_add(finder->imports, path, real);
    }

    g_autoptr(GString) text = host_read(real, TEXT_SIZE_MAX);
    finder->depth++;
    if (text != NULL)
        add_imports(finder, real, path, text->str, FIND_IMPORTS);
    finder->depth--;
}

GPtrArray *
finder_add_instructions(Finder *finder, const char *path)
{
    finder->imports = link_list_new();
    add_import(finder, NULL, path);
    return g_steal_pointer(&finder->imports);
}

/* Those of the Markdown at @path, which leads to @from. */
static void
add_imports(Finder *finder, const char *from, const char *path, const char *text, FindScope scope)
{
    g_auto(GStrv) imports = personal_list_imports(text, scope == FIND_IMPORTS ? path : NULL,
                                                  finder->inventory->places->real_home);
    for (char **import = imports; *import != NULL; import++) {
        if (scope != FIND_IMPORTS && !is_in_own_folder(finder, *import))
            continue;
        ledger_note_name(finder->inventory->ledger, from, *import);
        if (!inventory_watch(finder->inventory, *import, &(struct statx){0}) ||
            !g_file_test(*import, G_FILE_TEST_IS_REGULAR))
            continue;
        if (finder->imports != NULL && scope == FIND_IMPORTS)
            add_import(finder, from, *import);
        else
            bring(finder, from, *import, scope);
    }
}

static void
add_mentioned(Finder *finder, const char *path, const char *text, FindScope scope)
{
    if (g_str_has_suffix(path, ".md"))
        add_imports(finder, path, path, text, scope);
    g_auto(GStrv) paths = personal_list_paths(text, finder->inventory->places->real_home);
    bool runs = g_str_has_prefix(text, "#!") || is_among(path, VALUE_SCRIPTS);
    for (char **named = paths; *named != NULL; named++) {
        bool is_own = is_in_own_folder(finder, *named);
        bool is_script_at_home = runs && !is_own &&
                                 path_is_within(*named, finder->inventory->places->home) &&
                                 is_script(*named);
        if (is_script_at_home && access(*named, X_OK) < 0) /* one that is sourced often sets keys */
            g_ptr_array_add(finder->wanted, g_strdup(*named));
        else if (is_own || is_script_at_home)
            finder_add_named(finder, path, *named, false);
    }
}

void
finder_finish(Finder *finder)
{
    for (unsigned i = 0; i < finder->wanted->len; i++) {
        g_autofree char *real = path_real(finder->wanted->pdata[i]);
        if (host_type(real) == S_IFREG && !g_hash_table_contains(finder->inventory->items, real) &&
            !g_hash_table_contains(finder->settings, real) &&
            !is_among(strrchr(real, '/') + 1, RECORDS) &&
            !private_holds(finder->inventory->places, real))
            inventory_add_lack(finder->inventory, real,
                               "a setting or a script names it, and it may hold anything",
                               LACK_MOUNT);
    }
}

static void
add_file(Finder *finder, const char *path, const struct statx *status, FindScope scope)
{
    Inventory *inventory = finder->inventory;
    g_autofree char *signature = inventory_sign(status);
    bool is_searched = scope != FIND_PLAIN && status->stx_size <= TEXT_SIZE_MAX;
    const char *digest = is_searched ? NULL : ledger_note(inventory->ledger, path, signature, NULL);
    g_autoptr(GString) text = digest == NULL ? host_read(path, ITEM_SIZE_MAX) : NULL;
    if (digest == NULL && text == NULL) {
        inventory_add_lack(inventory, path,
                           errno == EFBIG ? "it has more than 64 MiB" : g_strerror(errno), NULL);
        return;
    }

    digest = digest != NULL ? digest : ledger_note(inventory->ledger, path, signature, text);
    InventoryItem *item = add_item(finder, path, ITEM_FILE, digest);
    if (status->stx_mode & S_IXUSR)
        ledger_note_program(inventory->ledger, path);
    item->status = *status;
    item->is_settled = *signature != '\0';
    finder->bytes += status->stx_size;
    if (is_searched)
        add_mentioned(finder, path, text->str, scope);
}

/* Not if it may become a project's, since a Jail's change would show at once. */
static bool
may_mount(Finder *finder, const char *path)
{
    g_autofree char *repository = g_build_filename(finder->folder, ".git", NULL);
    return path_is_within(path, finder->folder) &&
           !ledger_is_tainted(finder->inventory->ledger, path) &&
           !inventory_watch(finder->inventory, repository, &(struct statx){0});
}

static void
add_folder(Finder *finder, const char *path, FindScope scope)
{
    Inventory *inventory = finder->inventory;
    add_item(finder, path, ITEM_FOLDER, NULL);
    g_autofree char *skill = g_build_filename(path, "SKILL.md", NULL);
    bool has_dependencies = rules_skip_folder(strrchr(path, '/') + 1) && access(skill, F_OK) < 0;
    if (has_dependencies && may_mount(finder, path)) {
        json_array_append_new(json_object_get(inventory->summary, "mounts"), wire_path_new(path));
        return;
    }

    g_autoptr(DIR) entries = host_list(path);
    if (entries == NULL)
        inventory_add_lack(inventory, path, g_strerror(errno), NULL);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (is_among(entry->d_name, RECORDS) ||
            (scope != FIND_PLAIN && is_among(below, HOOKS_RECORDS)))
            continue;
        if (entry->d_type != DT_LNK) {
            finder_add(finder, below, has_dependencies ? FIND_PLAIN : scope);
            continue;
        }
        g_autofree char *real = finder_follow(finder, NULL, below);
        if (real == NULL)
            continue;
        if (!system_holds(real) || path_is_within(real, "/etc"))
            finder_add(finder, real, scope);
        add_links(finder, below);
    }
}

void
finder_add(Finder *finder, const char *path, FindScope scope)
{
    Inventory *inventory = finder->inventory;
    struct statx status;
    if (g_hash_table_contains(inventory->items, path) ||
        g_hash_table_contains(finder->settings, path) || !inventory_watch(inventory, path, &status))
        return;

    if (private_holds(finder->inventory->places, path)) {
        inventory_add_lack(inventory, path, "it holds credentials, or what other projects did",
                           NULL);
    } else if (g_hash_table_size(inventory->items) >= ITEMS_MAX || finder->bytes > BYTES_MAX ||
               finder->depth == DEPTH_MAX) {
        inventory_add_lack(inventory, finder->folder,
                           "only 100,000 files, 1 GiB and 64 levels of it can come", NULL);
    } else {
        finder->depth++;
        if (S_ISDIR(status.stx_mode))
            add_folder(finder, path, scope);
        else if (S_ISREG(status.stx_mode))
            add_file(finder, path, &status, scope);
        finder->depth--;
    }
}
