/* The question whether a folder is trusted, and the recording of a yes; see policy/folder-trust.h.
 */
#pragma once

#include "launcher/session/session.h"

/* Asks, if there is a terminal, something to ask about, and no earlier yes. A no refuses. */
bool folder_trust_ask(const Request *request, const Session *session, GError **error);
