/* Folder trust: whether an agent may run a project's hooks, MCP servers and plugins. slop asks in
 * the agent's place, since the agent would ask again under each Account, or not at all. A yes is
 * the empty file folders/AGENT-INODE-BIRTH TIME in slop's state directory; see host/moves.h.
 * Without a birth time, the SHA-256 of the repository's path stands for the last two. */
#pragma once

#include "launcher/session/session.h"

/* Asks, if there is a terminal, something to ask about, and no earlier yes. A no refuses. */
bool folder_trust_ask(const Request *request, const Session *session, GError **error);

/* Whether the user has said yes, or the project has nothing that the agent would run. */
bool folder_trust_holds(const Request *request, const Session *session);
