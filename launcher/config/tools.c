#include "launcher/config/tools.h"

#include <string.h>

#include "launcher/config/filesystem.h"
#include "launcher/host/error.h"

void
tools_block_init(ToolsBlock *block)
{
    *block = (ToolsBlock){.blocked = g_ptr_array_new_with_free_func(g_free)};
}

void
tools_block_clear(ToolsBlock *block)
{
    g_clear_pointer(&block->only, g_ptr_array_unref);
    g_ptr_array_unref(block->blocked);
    g_free(block->podman_socket);
}

static bool
is_name(const char *text)
{
    return *text != '\0' && strlen(text) <= NAME_MAX && strpbrk(text, "/*?, \t\r\n") == NULL &&
           !g_str_equal(text, ".") && !g_str_equal(text, "..");
}

static bool
add_tool(Node node, GPtrArray *list, bool may_be_path, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;

    if (list->len == TOOLS_MAX) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "%s holds at most %d entries. Remove some.", node.key, TOOLS_MAX);
    } else if (!is_name(text) && !(may_be_path && g_path_is_absolute(text))) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "%s holds one program's name%s in each entry, and no pattern. Correct \"%.100s\".",
            node.key, may_be_path ? " or absolute path" : "", text);
    } else {
        g_ptr_array_add(list, g_strdup(text));
        return true;
    }
    return node_blame(node, error);
}

static bool
read_allowed(Node node, void *list, GError **error)
{
    return add_tool(node, list, true, error);
}

static bool
read_only(Node node, void *target, GError **error)
{
    ToolsBlock *block = target;
    block->only = g_ptr_array_new_with_free_func(g_free);
    return node_read_items(node, read_allowed, block->only, error);
}

static bool
read_denied(Node node, void *list, GError **error)
{
    return add_tool(node, list, false, error);
}

static bool
read_blocked(Node node, void *block, GError **error)
{
    return node_read_items(node, read_denied, ((ToolsBlock *)block)->blocked, error);
}

static bool
read_explain_writes(Node node, void *block, GError **error)
{
    return node_read_switch(node, &((ToolsBlock *)block)->explains_writes, error);
}

static bool
read_podman(Node node, void *target, GError **error)
{
    ToolsBlock *block = target;
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    if (strchr(text, '/') == NULL)
        return node_read_switch(node, &block->podman, error);

    block->podman = SWITCH_ON;
    return filesystem_read_path(node, &block->podman_socket, error);
}

bool
tools_block_read(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"only", read_only},
        {"blocked", read_blocked},
        {"explainWrites", read_explain_writes},
        {"podman", read_podman},
        {0},
    };
    return node_read_fields(node, fields, target, error);
}
