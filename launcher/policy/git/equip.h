/* The user's own git, in a Jail. */
#pragma once

#include "launcher/policy/git/git.h"
#include "launcher/session/session.h"

/* Gives the Jail the user's settings, and a git that passes over masks. Call it last. */
void git_equip(Policy *policy, const Request *request, const Session *session,
               const GitSettings *git);
