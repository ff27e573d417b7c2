/* The localAi block of a configuration file. */
#pragma once

#include "launcher/config/document.h"
#include "localai/endpoint.h"

typedef struct {
    Switch enable;
    GPtrArray *endpoints; /* NULL if it declares none */
    GError *conflict;     /* among them; it counts only once they are enabled */
} LocalAiBlock;

/* Into a LocalAiBlock that is all zeros. */
NodeReader local_ai_read;

void local_ai_clear(LocalAiBlock *block);
