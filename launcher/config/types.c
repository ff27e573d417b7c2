#include "launcher/config/types.h"

#include <string.h>

#include "accounts/account.h"
#include "accounts/project.h"
#include "launcher/config/ports.h"
#include "launcher/host/error.h"
#include "launcher/host/template.h"

static bool
is_list(const ValueType *type)
{
    return type->kind == VALUE_LIST || type->kind == VALUE_ENTRIES;
}

static GDestroyNotify
item_free_func(const ValueType *type)
{
    return type->item->free != NULL ? type->item->free : g_free;
}

static GPtrArray *
list_new(const ValueType *type)
{
    return g_ptr_array_new_null_terminated(1, item_free_func(type), TRUE);
}

void
value_init(const ValueType *type, void *value)
{
    if (is_list(type) && !type->is_optional)
        *(GPtrArray **)value = list_new(type);
    else if (type->kind == VALUE_TABLE)
        *(GHashTable **)value =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free_func(type));
}

void
value_clear(const ValueType *type, void *value)
{
    if (type->clear != NULL)
        type->clear(value);
    else if (type->kind == VALUE_TEXT)
        g_clear_pointer((char **)value, g_free);
    else if (is_list(type))
        g_clear_pointer((GPtrArray **)value, g_ptr_array_unref);
    else if (type->kind == VALUE_TABLE)
        g_clear_pointer((GHashTable **)value, g_hash_table_unref);
}

GPtrArray *
value_spell(const ValueType *type, const void *value)
{
    GPtrArray *texts = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    if (type->kind == VALUE_TEXT) {
        if (*(char *const *)value != NULL)
            g_ptr_array_add(texts, g_strdup(*(char *const *)value));
    } else if (type->kind == VALUE_NUMBER || type->kind == VALUE_WORD) {
        unsigned number = *(const unsigned *)value;
        if (number != 0)
            g_ptr_array_add(texts, type->kind == VALUE_WORD ? g_strdup(type->words[number - 1])
                                                            : g_strdup_printf("%u", number));
    } else {
        g_assert(type->kind == VALUE_LIST && type->item->kind == VALUE_TEXT);
        const GPtrArray *list = *(GPtrArray *const *)value;
        for (unsigned i = 0; list != NULL && i < list->len; i++)
            g_ptr_array_add(texts, g_strdup(list->pdata[i]));
    }
    return texts;
}

/* Reading, by kind. */

static bool
read_word(Node node, const char *const *words, const char *text, unsigned *value, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (unsigned i = 0; words[i] != NULL; i++) {
        *value = i + 1;
        if (g_str_equal(text, words[i]))
            return true;
        g_string_append_printf(known, "%s%s",
                               i == 0                 ? ""
                               : words[i + 1] != NULL ? ", "
                                                      : " or ",
                               words[i]);
    }
    return node_refuse(node, error, "must be %s", known->str);
}

static bool
read_scalar(Node node, const ValueType *type, void *value, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    if (type->check != NULL && !type->check(text, error))
        return node_blame(node, error);
    if (type->accept != NULL && !type->accept(node, text, error))
        return false;

    guint64 number = 0;
    if (type->kind == VALUE_WORD)
        return read_word(node, type->words, text, value, error);
    if (type->kind == VALUE_TEXT)
        *(char **)value = g_strdup(text);
    else if (g_ascii_string_to_unsigned(text, 10, type->least, type->most, &number, NULL))
        *(unsigned *)value = (unsigned)number;
    else
        return node_refuse(node, error, "must be a whole number from %u to %u", type->least,
                           type->most);
    return true;
}

typedef struct {
    const ValueType *type;
    void *items; /* a GPtrArray, or a GHashTable */
} Collection;

/* An item that was refused halfway is kept too, so that it is freed. */
static bool
read_item(Node node, void *data, GError **error)
{
    const Collection *into = data;
    const ValueType *type = into->type;
    if (type->kind == VALUE_TABLE && type->most != 0 &&
        g_hash_table_size(into->items) == type->most)
        return node_refuse(node, error, "is one too many: the limit is %u", type->most);
    if (is_list(type) && type->most != 0 && ((GPtrArray *)into->items)->len == type->most)
        return node_refuse(node, error, "holds at most %u entries. Remove some", type->most);

    void *item = NULL;
    bool is_read = value_read(node, type->item, &item, error);
    if (item != NULL && is_list(type))
        g_ptr_array_add(into->items, item);
    else if (item != NULL)
        g_hash_table_insert(into->items, g_strdup(node.key), item);
    return is_read;
}

bool
value_read(Node node, const ValueType *type, void *value, GError **error)
{
    if (type->read != NULL)
        return type->read(node, type, value, error);
    if (type->item == NULL)
        return read_scalar(node, type, value, error);

    if (type->is_optional)
        *(GPtrArray **)value = list_new(type);
    Collection into = {type, *(void **)value};
    return type->kind == VALUE_LIST ? node_read_items(node, read_item, &into, error)
                                    : node_read_entries(node, read_item, &into, error);
}

typedef struct {
    const RecordField *fields;
    char *start;
} OpenRecord;

static bool
read_field(Node node, void *data, GError **error)
{
    const OpenRecord *record = data;
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const RecordField *field = record->fields; field->name != NULL; field++) {
        if (g_str_equal(field->name, node.key))
            return node_is_unset(node) ||
                   value_read(node, field->type, record->start + field->offset, error);
        g_ptr_array_add(known, (void *)field->name);
    }
    return node_refuse_key(node, known, error);
}

bool
record_read_fields(Node node, const RecordField *fields, void *record, GError **error)
{
    return node_read_entries(node, read_field, &(OpenRecord){fields, record}, error);
}

/* Texts. */

static bool
accept_path(Node node, const char *text, GError **error)
{
    return *text != '\0' || node_refuse(node, error, "needs a path");
}

static bool
accept_exact_path(Node node, const char *text, GError **error)
{
    return accept_path(node, text, error) &&
           (strchr(text, '*') == NULL ||
            node_refuse(node, error, "takes no patterns. Name each path, or add to secretNames"));
}

static bool
accept_device(Node node, const char *text, GError **error)
{
    return g_str_has_prefix(text, "/dev/") ||
           node_refuse(node, error, "holds paths in /dev, such as /dev/dri");
}

/* A link is put there, which must not land among the user's files. */
static bool
accept_credential_file(Node node, const char *text, GError **error)
{
    bool is_placed = g_str_has_prefix(text, "~/") || g_str_has_prefix(text, "{home}/") ||
                     g_str_has_prefix(text, "{state}/");
    return accept_path(node, text, error) &&
           ((is_placed && strstr(text, "/..") == NULL && !g_str_has_suffix(text, "/")) ||
            node_refuse(node, error, "must name a file below ~/ or {state}/"));
}

static bool
accept_name_pattern(Node node, const char *text, GError **error)
{
    return strchr(text, '/') == NULL ||
           node_refuse(node, error,
                       "holds patterns for names, without \"/\". For a path, use denied");
}

static bool
accept_regex(Node node, const char *text, GError **error)
{
    g_autoptr(GRegex) pattern = g_regex_new(text, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return (pattern != NULL && !g_regex_match(pattern, "", 0, NULL)) ||
           node_refuse(node, error,
                       "holds regular expressions, as for grep -P, that match no empty text. "
                       "Correct this one");
}

static bool
accept_program(Node node, const char *text, const char *alternative, GError **error)
{
    return (*text != '\0' && strlen(text) <= NAME_MAX && strpbrk(text, "/*?, \t\r\n") == NULL &&
            !g_str_equal(text, ".") && !g_str_equal(text, "..")) ||
           node_refuse(
               node, error,
               "holds one program's name%s in each entry, and no pattern. Correct \"%.100s\"",
               alternative, text);
}

static bool
accept_tool(Node node, const char *text, GError **error)
{
    return accept_program(node, text, "", error);
}

static bool
accept_tool_or_path(Node node, const char *text, GError **error)
{
    return g_path_is_absolute(text) || accept_program(node, text, " or absolute path", error);
}

/* Sets @value, and returns the length of the "{name}" at @text; or 0 with @error set. */
static size_t
read_variable(const char *text, const Places *places, const char **value, GError **error)
{
    size_t length = strcspn(text, "}");
    length += text[length] == '}';
    g_autofree char *name = g_strndup(text, length);

    bool runtime = g_str_equal(name, "{xdg_runtime}");
    *value = g_str_equal(name, "{home}") ? places->home : runtime ? places->runtime_home : NULL;
    if (*value == NULL && runtime)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s needs XDG_RUNTIME_DIR. Set it.", name);
    else if (*value == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "unknown template variable %.100s (known here: {home}, {xdg_runtime}).", name);
    return *value != NULL ? length : 0;
}

static bool
read_absolute_path(Node node, const ValueType *type, void *path, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;

    const Places *places = node.file->places;
    bool at_home = g_str_has_prefix(text, "~/");
    g_autoptr(GString) expanded = g_string_new(at_home ? places->home : "");
    for (text += at_home; *text != '\0';) {
        const char *value = NULL;
        size_t length = *text == '{' ? read_variable(text, places, &value, error) : 1;
        if (length == 0)
            return node_blame(node, error);
        g_string_append_len(expanded, value != NULL ? value : text, value != NULL ? -1 : 1);
        text += length;
    }
    if (!g_path_is_absolute(expanded->str))
        return node_refuse(node, error, "must start with /, ~/ or {home}/");
    *(char **)path = g_canonicalize_filename(expanded->str, NULL);
    return true;
}

const ValueType text_any = {VALUE_TEXT};
const ValueType text_path = {VALUE_TEXT, "path", .check = template_check, .accept = accept_path};
const ValueType text_exact_path = {VALUE_TEXT, "exactPath", .check = template_check,
                                   .accept = accept_exact_path};
const ValueType text_absolute_path = {VALUE_TEXT, "absolutePath", read_absolute_path};
const ValueType text_device = {VALUE_TEXT, "device", .accept = accept_device};
const ValueType text_credential_file = {VALUE_TEXT, "credentialFile", .check = template_check,
                                        .accept = accept_credential_file};
const ValueType text_name_pattern = {VALUE_TEXT, "namePattern", .accept = accept_name_pattern};
const ValueType text_regex = {VALUE_TEXT, "regex", .accept = accept_regex};
const ValueType text_tool = {VALUE_TEXT, "tool", .accept = accept_tool};
const ValueType text_tool_or_path = {VALUE_TEXT, "toolOrPath", .accept = accept_tool_or_path};
const ValueType text_project_name = {VALUE_TEXT, "projectName", .check = project_check_name};
const ValueType text_account_name = {VALUE_TEXT, "accountName", .check = account_check_name};

/* Hosts and ports, whose items are checked against each other. */

static bool
add_host(Node node, void *whitelist, GError **error)
{
    const char *entry = node_text(node, error);
    return entry != NULL && (whitelist_add(whitelist, entry, error) || node_blame(node, error));
}

static bool
read_whitelist(Node node, const ValueType *type, void *whitelist, GError **error)
{
    return node_read_items(node, add_host, *(Whitelist **)whitelist, error);
}

/* Takes @texts. */
static void
append_texts(GPtrArray **list, GStrv texts)
{
    for (char **text = texts; *text != NULL; text++)
        g_ptr_array_add(*list, *text);
    g_free(texts);
}

static bool
read_hosts(Node node, const ValueType *type, void *list, GError **error)
{
    g_autoptr(Whitelist) hosts = whitelist_new();
    bool is_read = node_read_items(node, add_host, hosts, error);
    append_texts(list, whitelist_entries(hosts));
    return is_read;
}

static bool
add_ports(Node node, void *ports, GError **error)
{
    const char *text = node_text(node, error);
    return text != NULL && (ports_add_text(ports, text, error) || node_blame(node, error));
}

static bool
read_ports(Node node, const ValueType *type, void *list, GError **error)
{
    g_autoptr(GArray) ports = ports_new();
    bool is_read = node_read_items(node, add_ports, ports, error);
    g_autofree char *ranges = ports_describe(ports);
    append_texts(list, g_strsplit(ranges, ", ", -1));
    return is_read;
}

const ValueType type_hosts = {VALUE_LIST, "hosts", read_hosts, .item = &text_any};
const ValueType type_whitelist = {VALUE_OTHER, "hosts", read_whitelist};
const ValueType type_ports = {VALUE_LIST, "ports", read_ports, .item = &text_any};

/* Switches and modes. */

static bool
read_bool(Node node, const ValueType *type, void *value, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    *(bool *)value = g_ascii_strcasecmp(text, "true") == 0;
    return *(bool *)value || g_ascii_strcasecmp(text, "false") == 0 ||
           node_refuse(node, error, "must be true or false");
}

static bool
read_switch(Node node, const ValueType *type, void *value, GError **error)
{
    bool is_on = false;
    bool is_read = read_bool(node, type, &is_on, error);
    *(Switch *)value = is_on ? SWITCH_ON : SWITCH_OFF;
    return is_read;
}

const char *
filesystem_mode_name(FilesMode mode)
{
    return type_files_mode.words[mode - FILES_STRICT];
}

const char *
network_mode_name(NetworkMode mode)
{
    return type_network_mode.words[mode - NETWORK_BLOCKED];
}

bool
network_mode_parse(const char *name, NetworkMode *mode, GError **error)
{
    for (*mode = NETWORK_BLOCKED; *mode <= NETWORK_UNRESTRICTED; ++*mode)
        if (g_str_equal(name, network_mode_name(*mode)))
            return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                "unknown network mode \"%.40s\" (known: blocked, whitelist, ask, unrestricted).",
                name);
    return false;
}

static bool
check_network_mode(const char *name, GError **error)
{
    return network_mode_parse(name, &(NetworkMode){0}, error);
}

static bool
read_podman(Node node, const ValueType *type, void *value, GError **error)
{
    PodmanSetting *podman = value;
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    if (strchr(text, '/') == NULL)
        return value_read(node, &type_switch, &podman->enable, error);
    podman->enable = SWITCH_ON;
    return value_read(node, &text_path, &podman->socket, error);
}

static void
clear_podman(void *podman)
{
    g_free(((PodmanSetting *)podman)->socket);
}

const ValueType type_bool = {VALUE_OTHER, "switch", read_bool};
const ValueType type_switch = {VALUE_WORD, "switch", read_switch,
                               .words = TYPE_WORDS("false", "true")};
const ValueType type_secrets = {VALUE_WORD, .words = TYPE_WORDS("show", "mask")};
const ValueType type_files_mode = {VALUE_WORD,
                                   .words = TYPE_WORDS("strict", "workspace", "permissive")};
const ValueType type_network_mode = {VALUE_WORD, .check = check_network_mode,
                                     .words =
                                         TYPE_WORDS("blocked", "whitelist", "ask", "unrestricted")};
const ValueType type_podman = {VALUE_OTHER, "podman", read_podman, .clear = clear_podman};
