#include "jail/guard/git/layer.h"

#include <string.h>

#include "jail/policy/git/keys.h"

#define REPLACED "#slop-replaced "
#define HEADING "# [slop] What follows holds in the Jail only.\n"
#define WAS "slop-was-" /* before the section of an entry that a layer has replaced */

typedef struct {
    GString *text;
    GPtrArray *entries;
    GHashTable *keys; /* each to its entries, as a GString */
} Parsed;

static void
parsed_clear(Parsed *parsed)
{
    if (parsed->text != NULL)
        g_string_free(parsed->text, TRUE);
    g_clear_pointer(&parsed->entries, g_ptr_array_unref);
    g_clear_pointer(&parsed->keys, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parsed, parsed_clear)

static void
free_text(void *text)
{
    g_string_free(text, TRUE);
}

static bool
parse(const GString *text, Parsed *parsed)
{
    parsed->text = git_config_plain(text->str, text->len);
    parsed->entries = git_config_parse(text->str, text->len);
    parsed->keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_text);
    for (unsigned i = 0; parsed->entries != NULL && i < parsed->entries->len; i++) {
        GitEntry entry = *(GitEntry *)parsed->entries->pdata[i];
        g_autofree char *key = git_entry_key(&entry);
        if (!g_hash_table_contains(parsed->keys, key))
            g_hash_table_insert(parsed->keys, g_strdup(key), g_string_new(NULL));
        entry.section += g_str_has_prefix(entry.section, WAS) ? strlen(WAS) : 0;
        git_config_append(g_hash_table_lookup(parsed->keys, key), &entry);
    }
    return parsed->entries != NULL;
}

static const char *
values_of(const Parsed *parsed, const char *prefix, const GitEntry *entry)
{
    g_autofree char *key = git_entry_key(entry);
    g_autofree char *whole = g_strconcat(prefix, key, NULL);
    const GString *values = g_hash_table_lookup(parsed->keys, whole);
    return values != NULL ? values->str : "";
}

static bool
differ(const Parsed *one, const Parsed *other, const GitEntry *entry)
{
    return !g_str_equal(values_of(one, "", entry), values_of(other, "", entry));
}

static bool
is_replaced(const Parsed *users, const Parsed *layer, const GitEntry *entry)
{
    return !g_str_has_prefix(entry->section, WAS) && differ(users, layer, entry) &&
           g_str_equal(values_of(users, "", entry), values_of(layer, WAS, entry));
}

GString *
git_layer_apply(const GString *real, const GString *layer)
{
    g_auto(Parsed) users = {0}, own = {0};
    if (layer->len == 0 || !parse(real, &users) || !parse(layer, &own))
        return NULL;

    g_autoptr(GString) shown = g_string_new(NULL);
    size_t at = 0;
    for (unsigned i = 0; i < users.entries->len; i++) {
        const GitEntry *entry = users.entries->pdata[i];
        if (!is_replaced(&users, &own, entry))
            continue;
        g_string_append_len(shown, users.text->str + at, (gssize)(entry->start - at));
        g_string_append_printf(shown, REPLACED "%u;", i);
        at = entry->end;
    }
    g_string_append(shown, users.text->str + at);
    g_string_append(shown, g_str_has_suffix(shown->str, "\n") ? HEADING : "\n" HEADING);

    size_t length = shown->len;
    for (unsigned i = 0; i < own.entries->len; i++)
        if (is_replaced(&users, &own, own.entries->pdata[i]))
            git_config_append(shown, own.entries->pdata[i]);
    return at > 0 || shown->len > length ? g_steal_pointer(&shown) : NULL;
}

bool
git_layer_has(const GString *layer, const char *key)
{
    g_auto(Parsed) own = {0};
    g_autofree char *was = g_strconcat(WAS, key, NULL);
    return parse(layer, &own) &&
           (g_hash_table_contains(own.keys, key) || g_hash_table_contains(own.keys, was));
}

static bool
is_among(GHashTable *keys, const GitEntry *entry)
{
    g_autofree char *key = git_entry_key(entry);
    return g_hash_table_contains(keys, key);
}

/* The entries of @parsed that are not under these @keys. It owns none of them. */
static GPtrArray *
list_others(const Parsed *parsed, GHashTable *keys)
{
    GPtrArray *others = g_ptr_array_new();
    for (unsigned i = 0; i < parsed->entries->len; i++)
        if (!is_among(keys, parsed->entries->pdata[i]))
            g_ptr_array_add(others, parsed->entries->pdata[i]);
    return others;
}

/* What concerns a remote that only the Jail has is the Jail's too. */
static void
add_dependents(const Parsed *users, const Parsed *changed, GHashTable *own)
{
    g_autoptr(GPtrArray) others = list_others(changed, own);
    for (unsigned i = 0; i < others->len; i++) {
        const GitEntry *entry = others->pdata[i];
        GitEntry use = {"branch", "", "remote", entry->subsection};
        if (differ(users, changed, entry) &&
            git_key_dangles(
                g_str_equal(entry->section, "remote") && use.value != NULL ? &use : entry, others))
            g_hash_table_add(own, git_entry_key(entry));
    }
}

/* The keys that are the Jail's. The caller owns them. */
static GHashTable *
find_own(const ConfigPlace *place, const Parsed *users, const Parsed *shown, const Parsed *changed)
{
    GHashTable *own = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Parsed *const all[] = {users, shown, changed};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        for (unsigned j = 0; j < all[i]->entries->len; j++) {
            const GitEntry *entry = all[i]->entries->pdata[j];
            if (differ(users, shown, entry) ||
                (differ(users, changed, entry) &&
                 (place == NULL || (!git_key_is_in(git_layout_keys, entry) &&
                                    !git_settings_may_hold(place, entry)))))
                g_hash_table_add(own, git_entry_key(entry));
        }
    }
    add_dependents(users, changed, own);
    return own;
}

/* With its line, and with a heading that has nothing else. */
static void
erase_entry(GString *text, const GitEntry *entry)
{
    size_t start = entry->start, end = entry->end + strcspn(text->str + entry->end, "\n");
    while (start > 0 && strchr(" \t", text->str[start - 1]) != NULL)
        start--;
    char next = text->str[end + strspn(text->str + end, " \t\n")];
    const char *below = text->str + entry->heading_end;
    if (below + strspn(below, " \t\n") == text->str + entry->start && (next == '[' || next == '\0'))
        start = entry->heading_start;
    end += text->str[end] == '\n' && (start == 0 || text->str[start - 1] == '\n');
    g_string_erase(text, (gssize)start, (gssize)(end - start));
}

static void
restore_replaced(GString *text, const Parsed *users)
{
    for (char *at = text->str, *end; (at = strstr(at, REPLACED)) != NULL;) {
        guint64 number = g_ascii_strtoull(at + strlen(REPLACED), &end, 10);
        gssize place = at - text->str;
        if (*end != ';' || number >= users->entries->len || text->len > GIT_CONFIG_SIZE_MAX) {
            at = end;
            continue;
        }
        const GitEntry *entry = users->entries->pdata[number];
        gssize length = (gssize)(entry->end - entry->start);
        g_string_erase(text, place, end + 1 - at);
        at = g_string_insert_len(text, place, users->text->str + entry->start, length)->str +
             place + length;
    }
}

static GString *
write_others(const Parsed *parsed, GHashTable *own)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) others = list_others(parsed, own);
    for (unsigned i = 0; i < others->len; i++)
        git_config_append(text, others->pdata[i]);
    return text;
}

/* The user's part of @changed; NULL if that is as it was. */
static GString *
write_real(const Parsed *users, const Parsed *changed, GHashTable *own)
{
    g_autoptr(GString) before = write_others(users, own);
    g_autoptr(GString) after = write_others(changed, own);
    if (g_string_equal(before, after))
        return NULL;

    GString *real = g_string_new(changed->text->str);
    for (unsigned i = changed->entries->len; i-- > 0;)
        if (is_among(own, changed->entries->pdata[i]))
            erase_entry(real, changed->entries->pdata[i]);
    g_string_replace(real, HEADING, "", 1);
    restore_replaced(real, users);
    return real;
}

/* Adds those of the entries of @from that are the Jail's, and differ from the @other's. */
static void
write_layer(GitSplit *split, const Parsed *from, const char *prefix, const Parsed *other,
            GHashTable *own)
{
    for (unsigned i = 0; i < from->entries->len; i++) {
        GitEntry entry = *(GitEntry *)from->entries->pdata[i];
        if (!is_among(own, &entry) || !differ(from, other, &entry))
            continue;
        g_autofree char *section = g_strconcat(prefix, entry.section, NULL);
        entry.section = section;
        git_config_append(split->layer, &entry);
    }
}

static void
note_changes(GitSplit *split, const Parsed *users, const Parsed *shown, const Parsed *changed,
             GHashTable *own)
{
    const Parsed *const both[] = {changed, shown};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        for (unsigned j = 0; j < both[i]->entries->len; j++) {
            const GitEntry *entry = both[i]->entries->pdata[j];
            bool is_new = is_among(own, entry) && differ(shown, changed, entry);
            split->has_changed |= is_new;
            if (is_new && split->key == NULL && differ(users, changed, entry))
                split->key = git_entry_key(entry);
        }
    }
}

bool
git_layer_split(const ConfigPlace *place, const GString *real, const GString *layer,
                const GString *given, GitSplit *split)
{
    g_auto(Parsed) users = {0}, shown = {0}, changed = {0}, rest = {0};
    g_autoptr(GString) copy = git_layer_apply(real, layer);
    if (!parse(real, &users) || !parse(copy != NULL ? copy : real, &shown) ||
        !parse(given, &changed) || changed.entries->len > GIT_SETTINGS_MAX)
        return false;

    g_autoptr(GHashTable) own = find_own(place, &users, &shown, &changed);
    split->real = g_hash_table_size(own) == 0 ? g_string_new_len(given->str, (gssize)given->len)
                                              : write_real(&users, &changed, own);
    if (!parse(split->real != NULL ? split->real : real, &rest))
        return false;
    split->layer = g_string_new(NULL);
    write_layer(split, &rest, WAS, &changed, own);
    write_layer(split, &changed, "", &rest, own);
    note_changes(split, &users, &shown, &changed, own);
    return true;
}

void
git_split_clear(GitSplit *split)
{
    g_clear_pointer(&split->real, free_text);
    g_clear_pointer(&split->layer, free_text);
    g_free(split->key);
}
