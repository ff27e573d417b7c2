/* Folder trust: whether an agent may run a project's hooks, MCP servers and plugins. slop asks in
 * the agent's place, since the agent would ask again under each Account, or not at all. A yes is
 * the empty file folders/AGENT-INODE-BIRTH TIME in slop's state directory; see host/moves.h.
 * Without a birth time, the SHA-256 of the repository's path stands for the last two. */
#pragma once

#include "launcher/session/session.h"

#define FOLDER_TRUST_NAMES_MAX 10

/* The paths of what the agent would run, unless the user has said yes. It stops looking into
 * folders once it has more than the limit above. The caller owns them. */
GPtrArray *folder_trust_list(const Request *request, const Session *session);

/* The path of the file that stands for a yes. The caller owns it. */
char *folder_trust_record(const Request *request);
