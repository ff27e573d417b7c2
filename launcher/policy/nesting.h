/* The outer side of nesting; see session/inner.h. */
#pragma once

#include "launcher/session/session.h"

/* Leaves the inherited configuration. Call it last. */
bool inherited_compose(Policy *policy, const Request *request, const Session *session,
                       const char *bubblewrap, GError **error);
