/* The tools block of a configuration file. */
#pragma once

#include "launcher/config/document.h"

#define TOOLS_MAX 1000 /* in each list */

typedef struct {
    GPtrArray *only; /* names, and absolute paths; NULL if it is not set */
    GPtrArray *blocked;
    Switch explains_writes;
    Switch podman;
    char *podman_socket; /* as it was typed; or NULL */
} ToolsBlock;

void tools_block_init(ToolsBlock *block);
void tools_block_clear(ToolsBlock *block);

NodeReader tools_block_read;
