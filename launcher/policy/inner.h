/* The Policy of an inner Jail; see session/inner.h. */
#pragma once

#include "launcher/session/session.h"

/* In place of a Sandbox and a guard. Refuses what the outer Jail's cannot give. */
bool inner_compose(Policy *policy, const Request *request, const Session *session, GError **error);
