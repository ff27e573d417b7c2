#include "launcher/config/network.h"

#include "launcher/config/ports.h"
#include "launcher/host/error.h"

#define ASK_SECONDS_MAX 3600
#define PROVIDER_SECONDS_MAX 86400

static const char *const mode_names[] = {
    [NETWORK_BLOCKED] = "blocked",
    [NETWORK_WHITELIST] = "whitelist",
    [NETWORK_ASK] = "ask",
    [NETWORK_UNRESTRICTED] = "unrestricted",
};

const char *
network_mode_name(NetworkMode mode)
{
    return mode_names[mode];
}

bool
network_mode_parse(const char *name, NetworkMode *mode, GError **error)
{
    for (*mode = NETWORK_BLOCKED; *mode <= NETWORK_UNRESTRICTED; ++*mode)
        if (g_str_equal(name, mode_names[*mode]))
            return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                "unknown network mode \"%.40s\" (known: blocked, whitelist, ask, unrestricted).",
                name);
    return false;
}

void
network_block_init(NetworkBlock *block)
{
    *block =
        (NetworkBlock){.hosts = whitelist_new(), .forward = ports_new(), .publish = ports_new()};
}

void
network_block_clear(NetworkBlock *block)
{
    whitelist_free(block->hosts);
    g_array_unref(block->forward);
    g_array_unref(block->publish);
}

static bool
read_mode(Node node, void *block, GError **error)
{
    const char *name = node_text(node, error);
    return name != NULL && (network_mode_parse(name, &((NetworkBlock *)block)->mode, error) ||
                            node_blame(node, error));
}

bool
network_read_host(Node node, void *whitelist, GError **error)
{
    const char *entry = node_text(node, error);
    return entry != NULL && (whitelist_add(whitelist, entry, error) || node_blame(node, error));
}

static bool
read_allow(Node node, void *block, GError **error)
{
    return node_read_items(node, network_read_host, ((NetworkBlock *)block)->hosts, error);
}

static bool
read_ports(Node node, void *ports, GError **error)
{
    const char *text = node_text(node, error);
    return text != NULL && (ports_add_text(ports, text, error) || node_blame(node, error));
}

static bool
read_forward(Node node, void *block, GError **error)
{
    return node_read_items(node, read_ports, ((NetworkBlock *)block)->forward, error);
}

static bool
read_publish(Node node, void *block, GError **error)
{
    return node_read_items(node, read_ports, ((NetworkBlock *)block)->publish, error);
}

static bool
read_ssh_agent(Node node, void *block, GError **error)
{
    return node_read_switch(node, &((NetworkBlock *)block)->ssh_agent, error);
}

static bool
read_notify(Node node, void *block, GError **error)
{
    return node_read_switch(node, &((NetworkBlock *)block)->notify, error);
}

static bool
read_ask_seconds(Node node, void *block, GError **error)
{
    return node_read_number(node, 1, ASK_SECONDS_MAX, &((NetworkBlock *)block)->ask_seconds, error);
}

static bool
read_provider_seconds(Node node, void *block, GError **error)
{
    return node_read_number(node, 1, PROVIDER_SECONDS_MAX,
                            &((NetworkBlock *)block)->provider_seconds, error);
}

bool
network_block_read(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"mode", read_mode},
        {"allow", read_allow},
        {"forward", read_forward},
        {"publish", read_publish},
        {"sshAgent", read_ssh_agent},
        {"notify", read_notify},
        {"askSeconds", read_ask_seconds},
        {"providerSeconds", read_provider_seconds},
        {0},
    };
    return node_read_fields(node, fields, target, error);
}
