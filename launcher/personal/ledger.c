#include "launcher/personal/ledger.h"

#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "launcher/agents/agent.h"

#define WRITERS "writers"
#define ROOTS_SIZE_MAX (64 << 20)

struct Ledger {
    char *folder;
    Exposure *exposure;
    GPtrArray *writers; /* Links */
    json_t *saved;
    GPtrArray *saved_roots;
    json_t *files;
    json_t *targets;
    GPtrArray *roots;
    char *origin; /* encoded */
};

char *
ledger_folder(const Places *places, const char *name)
{
    return g_build_filename(places->state, "setup", name, NULL);
}

static char *
encode(const char *path)
{
    return g_uri_escape_string(path, "/", FALSE);
}

static GPtrArray *
list_writers(const Places *places)
{
    GPtrArray *links = link_list_new();
    g_autofree char *folder = ledger_folder(places, WRITERS);
    g_autoptr(DIR) entries = opendir(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *text = g_file_read_link(path, NULL);
        if (text != NULL)
            link_list_add(links, path, text);
    }
    return links;
}

bool
writers_add(const Places *places, const char *folder)
{
    g_autofree char *writers = ledger_folder(places, WRITERS);
    g_autofree char *path = g_strdup_printf("%s/%d.%08x", writers, getpid(), g_random_int());
    return disk_place_link(folder, path);
}

GPtrArray *
writers_list(const Places *places, bool own)
{
    GPtrArray *links = list_writers(places);
    for (unsigned i = links->len; i-- > 0;) {
        const char *name = strrchr(((const Link *)links->pdata[i])->path, '/') + 1;
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (own ? pid != getpid() : kill(pid, 0) == 0 || errno != ESRCH)
            g_ptr_array_remove_index(links, i);
    }
    return links;
}

static GPtrArray *
read_roots(const char *folder)
{
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(folder, "roots", NULL);
    g_autoptr(GString) text = host_read(path, ROOTS_SIZE_MAX);
    for (size_t at = 0; text != NULL && at < text->len; at += strlen(text->str + at) + 1)
        g_ptr_array_add(roots, g_strdup(text->str + at));
    return roots;
}

static bool
overlap(const GPtrArray *roots, const char *folder)
{
    for (unsigned i = 0; i < roots->len; i++)
        if (path_is_within(roots->pdata[i], folder))
            return true;
    return paths_cover(roots, folder);
}

GStrv
ledger_list_overlapping(const Places *places, const char *folder)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autofree char *all = ledger_folder(places, NULL);
    g_autoptr(DIR) entries = opendir(all);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *own = ledger_folder(places, entry->d_name);
        g_autoptr(GPtrArray) roots = read_roots(own);
        if (overlap(roots, folder))
            g_strv_builder_add(names, entry->d_name);
    }
    return g_strv_builder_end(names);
}

char *
ledger_read_origin(const Places *places, const char *name)
{
    g_autofree char *folder = ledger_folder(places, name);
    g_autofree char *path = g_build_filename(folder, "ledger", NULL);
    json_auto_t *saved = json_load_file(path, 0, NULL);
    return g_uri_unescape_string(json_string_value(json_object_get(saved, "origin")), NULL);
}

bool
ledger_lies_in(const Ledger *ledger, const char *folder)
{
    return overlap(ledger->roots, folder);
}

bool
ledger_is_at_risk(Ledger *ledger)
{
    for (unsigned i = 0; i < ledger->roots->len; i++)
        if (ledger_is_tainted(ledger, ledger->roots->pdata[i]))
            return true;
    return ledger->saved != NULL;
}

Ledger *
ledger_open(const Places *places, const char *name, const char *origin)
{
    Ledger *ledger = g_new(Ledger, 1);
    char *folder = ledger_folder(places, name);
    g_autofree char *path = g_build_filename(folder, "ledger", NULL);
    *ledger = (Ledger){folder,
                       agent_exposure_new(places, NULL),
                       list_writers(places),
                       json_load_file(path, 0, NULL),
                       read_roots(folder),
                       json_object(),
                       json_object(),
                       g_ptr_array_new_with_free_func(g_free),
                       origin != NULL ? encode(origin) : NULL};
    return ledger;
}

void
ledger_free(Ledger *ledger)
{
    g_free(ledger->folder);
    g_free(ledger->origin);
    exposure_free(ledger->exposure);
    g_ptr_array_unref(ledger->writers);
    json_decref(ledger->saved);
    g_ptr_array_unref(ledger->saved_roots);
    json_decref(ledger->files);
    json_decref(ledger->targets);
    g_ptr_array_unref(ledger->roots);
    g_free(ledger);
}

bool
ledger_is_tainted(Ledger *ledger, const char *path)
{
    return exposure_covers(ledger->exposure, path);
}

/* Whether a Jail could have written @path since the Ledger was saved. */
static bool
is_doubted(Ledger *ledger, const char *path)
{
    for (unsigned i = 0; i < ledger->writers->len; i++)
        if (path_is_within(path, ((const Link *)ledger->writers->pdata[i])->text))
            return true;
    return (ledger->saved == NULL || !paths_cover(ledger->saved_roots, path)) &&
           ledger_is_tainted(ledger, path);
}

void
ledger_add_root(Ledger *ledger, const char *path)
{
    if (!paths_cover(ledger->roots, path))
        g_ptr_array_add(ledger->roots, g_strdup(path));
}

/* Whether a Jail that could write @from could write @target too. */
static bool
share_a_project(Ledger *ledger, const char *from, const char *target)
{
    g_autofree char *folder = g_strdup(from);
    while (!path_is_within(target, folder) && strrchr(folder, '/') > folder)
        *strrchr(folder, '/') = '\0';
    return path_is_within(target, folder) && ledger_is_tainted(ledger, folder);
}

/* The first verdict on a target lasts for as long as anything leads there. */
static bool
may_lead(Ledger *ledger, const char *from, const char *target)
{
    g_autofree char *key = encode(target);
    const json_t *verdict = json_object_get(json_object_get(ledger->saved, "targets"), key);
    bool may = !ledger_is_tainted(ledger, from) || share_a_project(ledger, from, target) ||
               (verdict != NULL ? json_is_true(verdict) : !is_doubted(ledger, from));
    if (!may || json_object_get(ledger->targets, key) == NULL)
        json_object_set_new(ledger->targets, key, json_boolean(may));
    return may;
}

void
ledger_note_name(Ledger *ledger, const char *from, const char *path)
{
    if (!ledger_is_tainted(ledger, from))
        return;
    g_autofree char *real = path_real(path);
    g_autofree char *key = encode(real);
    bool is_known = json_object_get(ledger->targets, key) != NULL ||
                    json_object_get(json_object_get(ledger->saved, "targets"), key) != NULL;
    if (may_lead(ledger, from, real) && !is_known)
        json_object_del(ledger->targets, key);
}

bool
ledger_follow(Ledger *ledger, const char *from, const Trace *trace)
{
    bool may = from == NULL || may_lead(ledger, from, trace->real);
    for (unsigned i = 0; i < trace->links->len; i++) {
        const Link *link = trace->links->pdata[i];
        g_autoptr(GString) text = g_string_append(g_string_new("link to "), link->text);
        ledger_add_root(ledger, link->path);
        ledger_note(ledger, link->path, "", text);
        may = may && may_lead(ledger, link->path, trace->real);
    }
    if (may)
        ledger_add_root(ledger, trace->real);
    return may;
}

char *
ledger_digest(const GString *text)
{
    unsigned char hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)text->str, text->len, NULL, 0);
    return g_base64_encode(hash, sizeof hash);
}

const char *
ledger_note(Ledger *ledger, const char *path, const char *signature, const GString *text)
{
    g_autofree char *key = encode(path);
    json_t *saved = json_object_get(json_object_get(ledger->saved, "files"), key);
    if (text == NULL && (*signature == '\0' ||
                         g_strcmp0(json_string_value(json_array_get(saved, 0)), signature) != 0))
        return NULL;

    g_autofree char *digest = text != NULL ? ledger_digest(text) : NULL;
    json_t *entry = text != NULL ? json_pack("[ss]", signature, digest)
                                 : json_pack("[sO]", signature, json_array_get(saved, 1));
    json_object_set_new(ledger->files, key, entry);
    return json_string_value(json_array_get(entry, 1));
}

void
ledger_note_program(Ledger *ledger, const char *path)
{
    g_autofree char *key = encode(path);
    json_array_append_new(json_object_get(ledger->files, key), json_true());
}

static void
add_if_doubted(GPtrArray *changes, Ledger *ledger, const char *key, const char *word)
{
    g_autofree char *path = g_uri_unescape_string(key, NULL);
    if (path != NULL && is_doubted(ledger, path))
        link_list_add(changes, path, word);
}

GPtrArray *
ledger_list_changes(Ledger *ledger)
{
    GPtrArray *changes = link_list_new();
    json_t *saved = json_object_get(ledger->saved, "files");
    const char *key;
    json_t *entry;
    json_object_foreach(ledger->files, key, entry) {
        const json_t *before = json_object_get(saved, key);
        if (!json_equal(json_array_get(before, 1), json_array_get(entry, 1)) ||
            json_array_size(before) != json_array_size(entry))
            add_if_doubted(changes, ledger, key, before != NULL ? "changed" : "new");
    }
    json_object_foreach(saved, key, entry) {
        if (json_object_get(ledger->files, key) == NULL)
            add_if_doubted(changes, ledger, key, "gone");
    }
    return changes;
}

bool
ledger_allow(Ledger *ledger, const char *path)
{
    g_autofree char *key = encode(path);
    return json_is_false(json_object_get(ledger->targets, key)) &&
           json_object_set_new(ledger->targets, key, json_true()) == 0;
}

static bool
replace(const Ledger *ledger, const char *name, const char *bytes, size_t length, GError **error)
{
    g_autofree char *path = g_build_filename(ledger->folder, name, NULL);
    g_autoptr(GString) before = host_read(path, length);
    if (before != NULL && before->len == length && memcmp(before->str, bytes, length) == 0)
        return true;
    g_mkdir_with_parents(ledger->folder, 0700);
    return g_file_set_contents_full(path, bytes, (gssize)length, G_FILE_SET_CONTENTS_CONSISTENT,
                                    0600, error);
}

/* The roots come last: what lies in none of them is doubted. */
bool
ledger_save(const Ledger *ledger, GError **error)
{
    json_auto_t *all = json_pack("{sO sO ss*}", "files", ledger->files, "targets", ledger->targets,
                                 "origin", ledger->origin);
    g_autofree char *text = json_dumps(all, JSON_COMPACT | JSON_SORT_KEYS);
    g_autoptr(GString) roots = g_string_new(NULL);
    for (unsigned i = 0; i < ledger->roots->len; i++)
        g_string_append_c(g_string_append(roots, ledger->roots->pdata[i]), '\0');
    return replace(ledger, "ledger", text, strlen(text), error) &&
           replace(ledger, "roots", roots->str, roots->len, error);
}
