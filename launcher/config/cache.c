#include "launcher/config/cache.h"

#include <sodium.h>
#include <string.h>

#include "jail/sys/conf.h"

#define IDLE_MIN 32 /* fewer cost less than the cache */
#define CACHE_SIZE_MAX (16 << 20)
#define CLOCK_LAG_NANOSECONDS 20000000 /* of the one that files are stamped by */

/* The digest comes first, and then these, as in jail/sys/conf.h. */
#define KEY_TEXT "text"     /* the user's file, cut */
#define KEY_WATCH "watch"   /* a path that must not have changed */
#define KEY_LISTED "listed" /* an Account, a space and an entry */
#define KEY_IDLE "idle"     /* an Account, and after each space the index of a Sighting */

static void
digest_add(crypto_generichash_state *state, const void *bytes, size_t size)
{
    crypto_generichash_update(state, (const void *)&size, sizeof size);
    crypto_generichash_update(state, bytes, size);
}

/* Returns false if a change could go unseen: the filesystem is one that keeps no birth times, or a
 * path has changed so late that it may be @after the caller's look at it. */
static bool
make_digest(const Places *places, GBytes *text, const GString *body, gint64 after, guint8 *digest)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, crypto_generichash_BYTES);
    g_autofree char *values =
        g_strjoin("\n", SLOP_VERSION, places->home, places->runtime_home, NULL);
    digest_add(&state, values, strlen(values));
    digest_add(&state, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    digest_add(&state, body->str, body->len);
    for (const char *path = NULL; (path = conf_next(body, KEY_WATCH, path)) != NULL;) {
        g_autofree char *real = path_real(path);
        struct statx status;
        if (!host_stat(real, &status) || host_birth(&status) == 0 ||
            host_nanoseconds(status.stx_ctime) > after - CLOCK_LAG_NANOSECONDS)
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

/* Its body, if it holds for @text; or NULL. The caller owns it. */
static GString *
read_cache(const Places *places, GBytes *text, gint64 now)
{
    g_autofree char *file = find_file(places);
    g_autoptr(GString) body = host_read(file, CACHE_SIZE_MAX);
    guint8 stored[crypto_generichash_BYTES], digest[crypto_generichash_BYTES];
    if (body == NULL || body->len < sizeof stored)
        return NULL;
    memcpy(stored, body->str, sizeof stored);
    g_string_erase(body, 0, sizeof stored);
    return make_digest(places, text, body, now, digest) &&
                   memcmp(stored, digest, sizeof digest) == 0
               ? g_steal_pointer(&body)
               : NULL;
}

/* Returns the Account with which @value starts, interned, and takes it off. */
static const char *
take_account(const char **value)
{
    g_autofree char *name = g_strndup(*value, strcspn(*value, " "));
    *value += strlen(name);
    return g_intern_string(name);
}

static Config *
parse_cache(const Places *places, const GString *body)
{
    const char *cut = conf_get(body, KEY_TEXT);
    g_autoptr(GBytes) text = g_bytes_new_static(cut, strlen(cut));
    Config *user = config_parse(places->config_file, CONFIG_OF_USER, text, places, NULL);
    if (user == NULL)
        return NULL;

    g_autoptr(GList) entries = g_hash_table_get_values(user->account_settings);
    for (const GList *entry = entries; entry != NULL; entry = entry->next)
        g_ptr_array_set_size(((Config *)entry->data)->folders, 0);
    for (const char *value = NULL; (value = conf_next(body, KEY_LISTED, value)) != NULL;) {
        Config *entry = g_hash_table_lookup(user->account_settings, take_account(&value));
        g_ptr_array_add(entry->folders, g_strdup(value + 1));
    }

    user->idle = g_ptr_array_new();
    for (const char *value = NULL; (value = conf_next(body, KEY_IDLE, value)) != NULL;) {
        for (const char *account = take_account(&value); *value != '\0';) {
            unsigned index = (unsigned)strtoul(value, (char **)&value, 10);
            g_ptr_array_set_size(user->idle, (int)MAX(user->idle->len, index + 1));
            user->idle->pdata[index] = (void *)account;
        }
    }
    return user;
}

Config *
cache_load_config(const Places *places, GError **error)
{
    gint64 now = g_get_real_time() * 1000;
    g_autoptr(GBytes) text = NULL;
    if (!config_read(places->config_file, CONFIG_OF_USER, &text, error))
        return NULL;
    g_autoptr(GString) body = text != NULL ? read_cache(places, text, now) : NULL;
    Config *user = body != NULL ? parse_cache(places, body) : NULL;
    if (user == NULL &&
        (user = config_parse(places->config_file, CONFIG_OF_USER, text, places, error)) != NULL) {
        user->text = g_steal_pointer(&text);
        user->read_at = now;
    }
    return user;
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

/* @text with only the first item of each list of folders, and all else in its line; or NULL if it
 * has what would make that another document. The caller owns it. */
static char *
cut_lists(const Places *places, GBytes *text)
{
    size_t size = g_bytes_get_size(text);
    g_autofree char *whole = g_strndup(g_bytes_get_data(text, NULL), size);
    Node root;
    ConfigFile file = {places->config_file, places, true};
    g_autoptr(Document) document = document_parse(&file, text, &root, NULL);
    bool is_plain = strlen(whole) == size && strstr(whole, "\\u") == NULL;
    for (unsigned i = 0; i < document->len; i++)
        is_plain &= ((const Element *)document->pdata[i])->event.type != YAML_ALIAS_EVENT;
    if (!is_plain)
        return NULL;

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
        if (start < done)
            return NULL;
        g_string_append_len(cut, whole + done, (gssize)(start - done));
        for (size_t line = from.line; line < to.line; line++)
            g_string_append_c(cut, '\n');
        done = end;
    }
    return g_strconcat(cut->str, whole + done, NULL);
}

/* The set of the bound folders that lie in another, or hold one. The caller owns it. */
static GHashTable *
list_nested(const Folders *folders)
{
    GHashTable *nested = g_hash_table_new(NULL, NULL);
    g_autoptr(GList) all = g_hash_table_get_values(folders_all(folders));
    for (const GList *item = all; item != NULL; item = item->next) {
        const BoundFolder *around = folders_find_above(folders, ((BoundFolder *)item->data)->path);
        if (around != NULL) {
            g_hash_table_add(nested, (void *)around);
            g_hash_table_add(nested, item->data);
        }
    }
    return nested;
}

/* Appends the entries of the Account @name, and adds to the set @watched. Returns how many are
 * idle. */
static unsigned
add_account(GString *body, const char *name, const Config *entry, const Folders *folders,
            GHashTable *nested, GHashTable *watched)
{
    g_autoptr(GString) idle = g_string_new(name);
    unsigned count = 0, index;
    for (unsigned i = 0; i < entry->folders->len; i++) {
        const char *path = entry->folders->pdata[i];
        const BoundFolder *folder = folders_find_unchanged(folders, path, &index);
        if (folder == NULL || folder->accounts->len != 1 || g_hash_table_contains(nested, folder)) {
            g_autofree char *listed = g_strjoin(" ", name, path, NULL);
            conf_add(body, KEY_LISTED, listed);
            continue;
        }
        g_string_append_printf(idle, " %u", index);
        g_hash_table_add(watched, g_path_get_dirname(path));
        count++;
    }
    conf_add(body, KEY_IDLE, idle->str);
    return count;
}

void
cache_save(const Places *places, const Config *user, const Folders *folders,
           const Sightings *sightings)
{
    if (user->text == NULL || g_hash_table_size(folders_all(folders)) < IDLE_MIN)
        return;
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GHashTable) nested = list_nested(folders);
    g_autoptr(GHashTable) watched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GList) names = g_hash_table_get_keys(user->account_settings);
    unsigned count = 0;
    for (const GList *name = names; name != NULL; name = name->next)
        count +=
            add_account(body, name->data, g_hash_table_lookup(user->account_settings, name->data),
                        folders, nested, watched);

    conf_add(body, KEY_WATCH, sightings->file);
    g_autoptr(GList) parents = g_hash_table_get_keys(watched);
    for (const GList *parent = parents; parent != NULL; parent = parent->next)
        conf_add(body, KEY_WATCH, parent->data);
    g_autofree char *cut = count >= IDLE_MIN ? cut_lists(places, user->text) : NULL;
    conf_add(body, KEY_TEXT, cut);

    guint8 digest[crypto_generichash_BYTES];
    g_autofree char *file = find_file(places);
    if (cut == NULL || !make_digest(places, user->text, body, user->read_at, digest))
        return;
    g_string_prepend_len(body, (const char *)digest, sizeof digest);
    g_file_set_contents_full(file, body->str, (gssize)body->len, G_FILE_SET_CONTENTS_NONE, 0600,
                             NULL);
}
