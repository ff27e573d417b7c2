#include "launcher/config/bind.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "vault/lock.h"

#define LOCK_SECONDS 3
#define KEY_COUNT 3 /* accountSettings, the Account's name, and folders */

typedef struct {
    GString *text;
    const char *keys[KEY_COUNT];
    const char *folder; /* in quotes */
} Edit;

/* Inserts @lines, each of which starts with a newline, at the end of the line that has @offset. */
static void
insert_lines(Edit *edit, size_t offset, GString *lines)
{
    if (strstr(edit->text->str, "\r\n") != NULL)
        g_string_replace(lines, "\n", "\r\n", 0);
    offset += strcspn(edit->text->str + offset, "\r\n");
    g_string_insert(edit->text, (gssize)offset, lines->str);
}

/* The keys from @depth on, and the folder. With no @indent, it is one line that is also JSON. */
static GString *
spell_rest(const Edit *edit, unsigned depth, const size_t *indent)
{
    GString *rest = g_string_new(NULL);
    for (unsigned i = depth; i < KEY_COUNT; i++) {
        if (indent != NULL)
            g_string_append_printf(rest, "\n%*s%s:", (int)(*indent + 2 * (size_t)(i - depth)), "",
                                   edit->keys[i]);
        else
            g_string_append_printf(rest, "%s\"%s\":", i > depth ? " {" : "", edit->keys[i]);
    }
    g_string_append_printf(rest, " [%s]", edit->folder);
    for (unsigned i = depth + 1; indent == NULL && i < KEY_COUNT; i++)
        g_string_append_c(rest, '}');
    return rest;
}

static void
insert_item(Edit *edit, Node list)
{
    const GPtrArray *items = list.element->children;
    if (items->len == 0) {
        g_string_insert(edit->text, (gssize)document_offset(edit->text->str, list.element->end) - 1,
                        edit->folder);
        return;
    }

    const Element *last = items->pdata[items->len - 1];
    g_autoptr(GString) item = g_string_new(NULL);
    if (list.element->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE) {
        g_string_printf(item, ", %s", edit->folder);
        g_string_insert(edit->text, (gssize)document_offset(edit->text->str, last->end), item->str);
        return;
    }
    const char *line = edit->text->str + document_offset(edit->text->str, last->event.start_mark);
    while (line > edit->text->str && line[-1] != '\n')
        line--;
    g_string_printf(item, "\n%*s- %s", (int)strspn(line, " "), "", edit->folder);
    insert_lines(edit, document_offset(edit->text->str, last->end), item);
}

/* Into the file's top mapping, the new key goes last. Into any other it goes first, right below the
 * line of @above, so that each comment stays with its key. */
static void
insert_key(Edit *edit, Node mapping, unsigned depth, yaml_mark_t above)
{
    const Element *element = mapping.element;
    if (element->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE) {
        g_autoptr(GString) rest = spell_rest(edit, depth, NULL);
        const char *start =
            edit->text->str + document_offset(edit->text->str, element->event.start_mark);
        g_string_append(rest, element->children->len > 0 ? ", " : "");
        start += strcspn(start, "{");
        g_string_insert(edit->text, start - edit->text->str + (*start != '\0'), rest->str);
        return;
    }

    size_t indent = node_child(mapping, 0).element->event.start_mark.column;
    g_autoptr(GString) rest = spell_rest(edit, depth, &indent);
    size_t end = document_offset(edit->text->str, depth > 0 ? above : element->end);
    if (depth == 0 && end > 0 && edit->text->str[end - 1] == '\n')
        end -= end > 1 && edit->text->str[end - 2] == '\r' ? 2 : 1;
    insert_lines(edit, end, rest);
}

/* In place of a null, which may be written as nothing. */
static void
insert_value(Edit *edit, Node node, unsigned depth)
{
    g_autoptr(GString) rest = spell_rest(edit, depth, NULL);
    if (depth < KEY_COUNT)
        g_string_append_c(g_string_prepend(rest, " {"), '}');
    size_t start = document_offset(edit->text->str, node.element->event.start_mark);
    g_string_erase(edit->text, (gssize)start,
                   (gssize)(document_offset(edit->text->str, node.element->end) - start));
    g_string_insert(edit->text, (gssize)start, rest->str);
}

/* The file has been parsed as a Config, so each node is of the right kind. */
static void
insert_below(Edit *edit, Node node, unsigned depth, yaml_mark_t above)
{
    if (node_is_unset(node) && depth == 0) {
        g_autoptr(GString) rest = spell_rest(edit, 0, &(size_t){0});
        bool is_at_start = edit->text->len == 0 || g_str_has_suffix(edit->text->str, "\n");
        g_string_append_printf(edit->text, "%s\n", rest->str + is_at_start);
    } else if (node_is_unset(node)) {
        insert_value(edit, node, depth);
    } else if (depth == KEY_COUNT) {
        insert_item(edit, node);
    } else {
        for (unsigned i = 0; i < node.element->children->len; i += 2) {
            Node key = node_child(node, i);
            if (g_str_equal(node_text(key, NULL), edit->keys[depth])) {
                insert_below(edit, node_child(node, i + 1), depth + 1, key.element->end);
                return;
            }
        }
        insert_key(edit, node, depth, above);
    }
}

static bool
ends_in_block(const Element *element)
{
    if (element == NULL || element->children == NULL)
        return element != NULL && element->event.data.scalar.style >= YAML_LITERAL_SCALAR_STYLE;
    return element->children->len > 0 &&
           ends_in_block(element->children->pdata[element->children->len - 1]);
}

/* How many folders all entries have; or -1 if @text does not parse. Sets @has_it. */
static int
count_folders(const Places *places, const GString *text, const char *name, const char *path,
              bool *has_it, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text->str, text->len);
    g_autoptr(Config) user =
        config_parse(places->config_file, CONFIG_OF_USER, bytes, places, error);
    if (user == NULL)
        return -1;

    const Config *own = g_hash_table_lookup(user->account_settings, name);
    *has_it = false;
    for (unsigned i = 0; own != NULL && i < own->folders->len; i++) {
        g_autofree char *real = path_real(own->folders->pdata[i]);
        *has_it |= g_str_equal(real, path);
    }
    int count = 0;
    g_autoptr(GList) entries = g_hash_table_get_values(user->account_settings);
    for (const GList *entry = entries; entry != NULL; entry = entry->next)
        count += (int)((const Config *)entry->data)->folders->len;
    return count;
}

bool
bind_in_text(const Places *places, GString *text, const char *name, const char *path,
             GError **error)
{
    bool has_it;
    int before = count_folders(places, text, name, path, &has_it, error);
    if (before < 0 || has_it)
        return before >= 0;

    bool is_in_home =
        path_is_within(path, places->real_home) && !g_str_equal(places->real_home, "/");
    g_autofree char *spelled =
        is_in_home ? g_strconcat("~", path + strlen(places->real_home), NULL) : g_strdup(path);
    json_auto_t *value = strchr(spelled, '{') == NULL ? json_string(spelled) : NULL;
    g_autofree char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    if (quoted == NULL)
        return fail_with(
            error,
            "cannot bind %s: a configuration names only paths in UTF-8, with no \"{\". Rename it.",
            path);

    g_autoptr(GBytes) bytes = g_bytes_new(text->str, text->len);
    Node root;
    ConfigFile file = {places->config_file, places, true};
    g_autoptr(Document) document = document_parse(&file, bytes, &root, error);
    if (document == NULL)
        return false;
    /* A newline after a block of text would become a part of it. */
    if (!ends_in_block(root.element) || g_str_has_suffix(text->str, "\n"))
        insert_below(&(Edit){text, {"accountSettings", name, "folders"}, quoted}, root, 0,
                     (yaml_mark_t){0});
    if (count_folders(places, text, name, path, &has_it, NULL) == before + 1 && has_it &&
        text->len <= CONFIG_SIZE_MAX)
        return true;
    return fail_with(
        error,
        "cannot add to %s as it is written. Put this there yourself: accountSettings: {%s: {folders: [%s]}}",
        places->config_file, name, quoted);
}

/* Whether the real @file may be replaced, or be made. */
static bool
is_writable(const char *file)
{
    g_autofree char *folder = g_path_get_dirname(file);
    struct stat status;
    if (stat(file, &status) < 0)
        return errno == ENOENT && (access(folder, W_OK) == 0 || errno == ENOENT);
    errno = EACCES; /* root could, but it was not meant to */
    return (status.st_mode & S_IWUSR) != 0 && access(file, W_OK) == 0 && access(folder, W_OK) == 0;
}

bool
bind_folders(const Places *places, const char *name, char *const *paths, bool is_trial,
             GError **error)
{
    g_autofree char *file = path_real(places->config_file);
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofd int lock = is_trial || g_mkdir_with_parents(folder, 0700) < 0
                            ? -1
                            : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!is_trial && (lock < 0 || !lock_within(lock, LOCK_EX, LOCK_SECONDS)))
        return fail_with(error, "cannot lock %s: %m", folder);

    g_autoptr(GBytes) old = NULL;
    if (!config_read(places->config_file, CONFIG_OF_USER, &old, error))
        return false;
    size_t size = 0;
    const char *bytes = old != NULL ? g_bytes_get_data(old, &size) : "";
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    for (char *const *path = paths; *path != NULL; path++)
        if (!bind_in_text(places, text, name, *path, error))
            return false;
    if (text->len == size)
        return true;

    if (!is_writable(file))
        return fail_with(
            error,
            "cannot write %s: %m. Where that file comes from, add: accountSettings: {%s: {folders: [%s]}}",
            file, name, paths[0]);
    struct stat status = {.st_mode = 0600};
    stat(file, &status);
    if (is_trial)
        return true;
    mode_t mask = umask(0);
    bool is_written =
        g_file_set_contents_full(file, text->str, (gssize)text->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                 (int)(status.st_mode & 0777), error);
    umask(mask);
    return is_written;
}
