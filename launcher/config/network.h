/* The network block of a configuration file. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/document.h"

typedef struct {
    NetworkMode mode; /* or NETWORK_UNSET */
    Whitelist *hosts;
    GArray *forward; /* of PortPair */
    GArray *publish;
    Switch ssh_agent;
    Switch notify;
    unsigned ask_seconds;      /* or 0 */
    unsigned provider_seconds; /* likewise */
} NetworkBlock;

void network_block_init(NetworkBlock *block);
void network_block_clear(NetworkBlock *block);
NodeReader network_block_read;

/* Adds one entry to a Whitelist. */
NodeReader network_read_host;

bool network_mode_parse(const char *name, NetworkMode *mode, GError **error);
const char *network_mode_name(NetworkMode mode);
