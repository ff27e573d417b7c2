/* The user's editor, for an agent that can connect to one. An editor can open and change any file
 * of the user's and run programs, so a Jail gets it only if the setting "editor" is on. */
#pragma once

#include "launcher/session/session.h"

/* Shows the editors that have the working directory open, and forwards their ports. Call it once
 * @policy has its network. */
bool editor_compose(Policy *policy, const Request *request, GError **error);
