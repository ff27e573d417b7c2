/* Where each part of a Policy comes from, for `slop validate`. */
#pragma once

#include "launcher/session/session.h"

/* An array of {kind, value, source}, in which a kind is a key of the configuration. No variable's
 * value is among them. The caller owns it. */
json_t *origins_list(const Request *request, const Session *session, const Policy *policy,
                     GError **error);
