#include "launcher/config/variables.h"

#include <string.h>

#include "launcher/host/error.h"
#include "launcher/host/template.h"

static void
variable_entry_free(void *data)
{
    VariableEntry *entry = data;
    g_free(entry->name);
    g_free(entry->value);
    g_free(entry->command);
    g_free(entry);
}

GPtrArray *
variable_list_new(void)
{
    return g_ptr_array_new_with_free_func(variable_entry_free);
}

/* The text is not repeated: it may be a key in the wrong place. */
bool
variable_check_name(const char *name, GError **error)
{
    if (*name != '\0' && !g_ascii_isdigit(*name) &&
        name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")] == '\0')
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "a variable must be a name such as ACME_API_KEY, and not its value.");
    return false;
}

static VariableEntry *
add_entry(GPtrArray *list)
{
    VariableEntry *entry = g_new0(VariableEntry, 1);
    g_ptr_array_add(list, entry);
    return entry;
}

static bool
read_command(Node node, void *entry, GError **error)
{
    return (((VariableEntry *)entry)->command = g_strdup(node_text(node, error))) != NULL;
}

static bool
read_set(Node node, void *list, GError **error)
{
    static const Field fields[] = {{"command", read_command}, {0}};
    VariableEntry *entry = add_entry(list);
    entry->name = g_strdup(node.key);
    if (!variable_check_name(node.key, error))
        return node_blame(node, error);
    if (node_is_scalar(node))
        return node_read_name(node, template_check, &entry->value, error);
    if (!node_read_fields(node, fields, entry, error))
        return false;
    if (entry->command == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s needs a value, or {command: ...}.",
                    node.key);
    return entry->command != NULL || node_blame(node, error);
}

bool
variables_read_set(Node node, void *target, GError **error)
{
    return node_read_entries(node, read_set, target, error);
}

static bool
read_passed(Node node, void *list, GError **error)
{
    return node_read_name(node, variable_check_name, &add_entry(list)->name, error);
}

bool
variables_read_passed(Node node, void *target, GError **error)
{
    return node_read_items(node, read_passed, target, error);
}
