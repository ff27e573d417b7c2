#include "launcher/config/cache.h"

#include <sodium.h>
#include <string.h>

#include "jail/control.h"

#define IDLE_MIN 32 /* fewer cost less than the cache */
#define CACHE_SIZE_MAX (16 << 20)
#define CLOCK_LAG_NANOSECONDS 20000000 /* of the one that files are stamped by */

/* The digest comes first, and then these, as in jail/sys/conf.h. */
#define KEY_TEXT "text"           /* the user's file, cut */
#define KEY_SIGHTINGS "sightings" /* the lines of all but the idle entries */
#define KEY_WATCH "watch"         /* a path that must not have changed */
#define KEY_LISTED "listed"       /* an Account, a space, and an entry that is not idle */
#define KEY_END "end"             /* how many entries are idle */

/* Then, in the order of their paths, each idle entry's Inode, Account, path, and origin unless
 * that is the same. */
typedef struct {
    guint64 number;
    gint64 birth;
} Inode;

static void
digest_add(crypto_generichash_state *state, const void *bytes, size_t size)
{
    crypto_generichash_update(state, (const void *)&size, sizeof size);
    crypto_generichash_update(state, bytes, size);
}

/* Returns false if a change could go unseen: the filesystem is one that keeps no birth times, or a
 * path has changed so late that it may be after the caller's look at it. */
static bool
make_digest(const FolderCache *cache, const Places *places, const GString *body,
            const GString *keys, guint8 *digest)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, crypto_generichash_BYTES);
    g_autofree char *values = g_strjoin("\n", SLOP_VERSION, places->config_file, places->home,
                                        places->runtime_home, NULL);
    digest_add(&state, values, strlen(values));
    digest_add(&state, g_bytes_get_data(cache->text, NULL), g_bytes_get_size(cache->text));
    digest_add(&state, body->str, body->len);
    for (const char *path = NULL; (path = conf_next(keys, KEY_WATCH, path)) != NULL;) {
        g_autofree char *real = path_real(path);
        struct statx status;
        if (!host_stat(real, &status) || host_birth(&status) == 0 ||
            host_nanoseconds(status.stx_ctime) > cache->read_at - CLOCK_LAG_NANOSECONDS)
            return false;
        gint64 stamp[] = {(gint64)status.stx_ino, host_birth(&status),
                          host_nanoseconds(status.stx_ctime)};
        digest_add(&state, real, strlen(real));
        digest_add(&state, stamp, sizeof stamp);
    }
    return crypto_generichash_final(&state, digest, crypto_generichash_BYTES) == 0;
}

static char *
find_file(const Places *places)
{
    return g_build_filename(places->state, "folder-cache", NULL);
}

/* Whether the cache's body holds. Sets @keys to the part of it that has those. */
static bool
holds(const FolderCache *cache, const Places *places, GString *keys)
{
    guint8 digest[crypto_generichash_BYTES];
    if (cache->body == NULL || cache->body->len < sizeof digest)
        return false;
    GString rest = {cache->body->str + sizeof digest, cache->body->len - sizeof digest};
    const char *end = conf_get(&rest, KEY_END);
    *keys = (GString){rest.str, end != NULL ? (size_t)(end - rest.str) + strlen(end) + 1 : 0};
    return end != NULL && make_digest(cache, places, &rest, keys, digest) &&
           memcmp(cache->body->str, digest, sizeof digest) == 0;
}

static GArray *
parse_idle(const GString *keys)
{
    unsigned count = conf_to_number(conf_get(keys, KEY_END));
    GArray *idle = g_array_sized_new(FALSE, FALSE, sizeof(IdleEntry), count);
    for (const char *at = keys->str + keys->len; idle->len < count;) {
        Inode inode;
        memcpy(&inode, at, sizeof inode);
        const char *account = at + sizeof inode, *path = account + strlen(account) + 1;
        size_t length = strlen(path);
        const char *origin = path + length + 1;
        IdleEntry entry = {{SIGHTING_FOLDER, *origin != '\0' ? origin : path, path, false,
                            inode.number, inode.birth},
                           account,
                           length};
        g_array_append_val(idle, entry);
        at = origin + strlen(origin) + 1;
    }
    return idle;
}

static Config *
parse_user(const Places *places, const GString *keys)
{
    const char *cut = conf_get(keys, KEY_TEXT);
    g_autoptr(GBytes) text = g_bytes_new_static(cut, strlen(cut));
    Config *user = config_parse(places->config_file, CONFIG_OF_USER, text, places, NULL);
    if (user == NULL)
        return NULL;

    g_autoptr(GList) entries = g_hash_table_get_values(user->account_settings);
    for (const GList *entry = entries; entry != NULL; entry = entry->next)
        g_ptr_array_set_size(((Config *)entry->data)->folders, 0);
    for (const char *value = NULL; (value = conf_next(keys, KEY_LISTED, value)) != NULL;) {
        g_autofree char *name = g_strndup(value, strcspn(value, " "));
        Config *entry = g_hash_table_lookup(user->account_settings, name);
        g_ptr_array_add(entry->folders, g_strdup(value + strlen(name) + 1));
    }
    return user;
}

Config *
cache_load(FolderCache *cache, const Places *places, GError **error)
{
    cache->read_at = g_get_real_time() * 1000;
    if (!config_read(places->config_file, CONFIG_OF_USER, &cache->text, error))
        return NULL;
    g_autofree char *file = find_file(places);
    cache->body = cache->text != NULL ? host_read(file, CACHE_SIZE_MAX) : NULL;
    GString keys;
    Config *user = holds(cache, places, &keys) ? parse_user(places, &keys) : NULL;
    if (user == NULL)
        return config_parse(places->config_file, CONFIG_OF_USER, cache->text, places, error);
    cache->sightings = conf_get(&keys, KEY_SIGHTINGS);
    cache->idle = parse_idle(&keys);
    return user;
}

void
cache_clear(FolderCache *cache)
{
    if (cache->body != NULL)
        g_string_free(cache->body, TRUE);
    g_clear_pointer(&cache->idle, g_array_unref);
    g_bytes_unref(cache->text);
}

/* The value of @key in the mapping @node, or an empty Node. */
static Node
find_value(Node node, const char *key)
{
    g_autofree Node *entries = node_entries(node, NULL);
    const Node *entry = entries;
    while (entry->file != NULL && !g_str_equal(entry->key, key))
        entry++;
    return *entry;
}

/* Whether a @list of texts, or one of those, may stand for a value elsewhere too. */
static bool
has_anchor(const Element *list)
{
    for (unsigned i = 0; i < list->children->len; i++)
        if (((const Element *)list->children->pdata[i])->event.data.scalar.anchor != NULL)
            return true;
    return list->event.data.sequence_start.anchor != NULL;
}

/* @text with only the first item of each list of folders. All the rest keeps its line number. NULL
 * if that would change other values. The caller owns it. */
static char *
cut_lists(const Places *places, GBytes *text)
{
    size_t size = g_bytes_get_size(text);
    g_autofree char *whole = g_strndup(g_bytes_get_data(text, NULL), size);
    Node root;
    ConfigFile file = {places->config_file, places, true};
    g_autoptr(Document) document = document_parse(&file, text, &root, NULL);
    if (document == NULL || strlen(whole) != size || strcasestr(whole, "\\ud") != NULL)
        return NULL; /* in UTF-16, or with a pair of escapes, the marks are not the text's */

    g_autoptr(GString) cut = g_string_new(NULL);
    size_t done = 0;
    g_autofree Node *accounts = node_entries(find_value(root, "accountSettings"), NULL);
    for (const Node *account = accounts; account->file != NULL; account++) {
        Node list = find_value(*account, "folders");
        const GPtrArray *items = node_is_unset(list) ? NULL : list.element->children;
        if (items == NULL || items->len < 2)
            continue;
        yaml_mark_t from = ((const Element *)items->pdata[0])->end;
        yaml_mark_t to = ((const Element *)items->pdata[items->len - 1])->end;
        size_t start = document_offset(whole, from), end = document_offset(whole, to);
        if (start < done || has_anchor(list.element))
            return NULL;
        g_string_append_len(cut, whole + done, (gssize)(start - done));
        for (size_t line = from.line; line < to.line; line++)
            g_string_append_c(cut, '\n');
        done = end;
    }
    return g_strconcat(cut->str, whole + done, NULL);
}

/* The set of the paths of the folders that are nested, shared by Accounts, or seen twice. The
 * caller owns it. */
static GHashTable *
list_entangled(const Folders *folders, const Sightings *sightings)
{
    GHashTable *entangled = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) all = g_hash_table_get_values(folders_all(folders));
    for (const GList *item = all; item != NULL; item = item->next) {
        const BoundFolder *folder = item->data, *around = folders_find_above(folders, folder->path);
        if (around != NULL || folder->accounts->len != 1)
            g_hash_table_add(entangled, folder->path);
        if (around != NULL)
            g_hash_table_add(entangled, around->path);
    }

    g_autoptr(GHashTable) inodes = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < sightings->all->len; i++) {
        Sighting *seen = SIGHTING(sightings, i);
        const Sighting *other = g_hash_table_lookup(inodes, &seen->inode);
        if (other != NULL && other->birth == seen->birth) {
            g_hash_table_add(entangled, (void *)seen->path);
            g_hash_table_add(entangled, (void *)other->path);
        }
        g_hash_table_insert(inodes, &seen->inode, seen);
    }
    return entangled;
}

static int
compare_idle(const void *one, const void *other)
{
    return strcmp(((const IdleEntry *)one)->seen.path, ((const IdleEntry *)other)->seen.path);
}

/* Returns the idle entries, and appends the others to @keys. */
static GArray *
sort_entries(GString *keys, const Config *user, const Folders *folders, const Sightings *sightings)
{
    GArray *idle = g_array_new(FALSE, FALSE, sizeof(IdleEntry));
    g_autoptr(GHashTable) entangled = list_entangled(folders, sightings);
    g_autoptr(GList) names = g_hash_table_get_keys(user->account_settings);
    for (const GList *name = names; name != NULL; name = name->next) {
        const Config *layer = g_hash_table_lookup(user->account_settings, name->data);
        for (unsigned i = 0; i < layer->folders->len; i++) {
            const Sighting *seen = folders_find_unchanged(folders, layer->folders->pdata[i]);
            g_autofree char *listed = g_strjoin(" ", name->data, layer->folders->pdata[i], NULL);
            if (seen != NULL && !g_hash_table_contains(entangled, seen->path))
                g_array_append_vals(idle, &(IdleEntry){*seen, name->data}, 1);
            else
                conf_add(keys, KEY_LISTED, listed);
        }
    }
    g_array_sort(idle, compare_idle);
    return idle;
}

static void
append_string(GString *body, const char *text)
{
    g_string_append_len(body, text, (gssize)strlen(text) + 1);
}

/* Appends to @keys what goes with the @idle entries, and returns their part. The caller owns it. */
static GString *
spell_idle(GString *keys, const GArray *idle, const Sightings *sightings)
{
    GString *rows = g_string_new(NULL);
    g_autoptr(GHashTable) origins = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) watched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < idle->len; i++) {
        const IdleEntry *entry = &g_array_index(idle, IdleEntry, i);
        const Sighting *seen = &entry->seen;
        g_string_append_len(rows, (const char *)&(Inode){seen->inode, seen->birth}, sizeof(Inode));
        append_string(rows, entry->account);
        append_string(rows, seen->path);
        append_string(rows, g_str_equal(seen->origin, seen->path) ? "" : seen->origin);
        g_hash_table_add(origins, (void *)seen->origin);
        char *parent = g_path_get_dirname(seen->origin);
        if (g_hash_table_add(watched, parent))
            conf_add(keys, KEY_WATCH, parent);
    }

    g_autoptr(GString) lines = g_string_new(NULL);
    for (unsigned i = 0; i < sightings->all->len; i++) {
        const Sighting *seen = SIGHTING(sightings, i);
        if (seen->kind != SIGHTING_FOLDER || !g_hash_table_contains(origins, seen->origin))
            sighting_spell(seen, lines);
    }
    conf_add(keys, KEY_SIGHTINGS, lines->str);
    conf_add(keys, KEY_WATCH, sightings->file);
    return rows;
}

void
cache_save(const FolderCache *cache, const Places *places, const Config *user,
           const Folders *folders, const Sightings *sightings)
{
    if (cache->text == NULL || cache->idle != NULL ||
        g_hash_table_size(folders_all(folders)) < IDLE_MIN)
        return;
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GArray) idle = sort_entries(body, user, folders, sightings);
    g_autofree char *cut = idle->len >= IDLE_MIN ? cut_lists(places, cache->text) : NULL;
    if (cut == NULL)
        return;
    conf_add(body, KEY_TEXT, cut);
    g_autoptr(GString) rows = spell_idle(body, idle, sightings);
    conf_add_number(body, KEY_END, idle->len);
    size_t length = body->len;
    g_string_append_len(body, rows->str, (gssize)rows->len);

    guint8 digest[crypto_generichash_BYTES];
    if (!make_digest(cache, places, body, &(GString){body->str, length}, digest))
        return;
    g_string_prepend_len(body, (const char *)digest, sizeof digest);
    g_autofree char *file = find_file(places);
    g_file_set_contents_full(file, body->str, (gssize)body->len, G_FILE_SET_CONTENTS_NONE, 0600,
                             NULL);
}
