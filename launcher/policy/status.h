/* What a Jail is told of its own Policy, for `slop status`. But for the names of the variables that
 * were left out, it holds nothing that the command could not find out by trying. */
#pragma once

#include "launcher/session/session.h"

void status_compose(Policy *policy, const Request *request, const Session *session,
                    const Whitelist *in_force);

/* The text of that, which the caller owns. */
char *status_describe(const Policy *policy, const Request *request, const Session *session,
                      const Whitelist *in_force);

/* Inside: that object, which the caller owns. */
json_t *status_load(GError **error);

/* Inside: the files that are masked by now. The caller owns them. */
json_t *status_list_masked(void);
