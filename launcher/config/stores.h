/* The places where the user keeps credentials, and the sockets that would act for a Jail. None can
 * be mounted, and each is masked under any grant. */
#pragma once

#include "launcher/agents/agent.h"

/* @launched may be NULL. The caller owns the real paths. */
GStrv stores_list(const Places *places, const Agent *launched);
