/* Whether a credential file holds a login. The broker never looks inside one: it hands the bytes to
 * a confined program, which exits 10 for good, 11 for blank and 12 for malformed. */
#pragma once

#include "vault/secret.h"

/* One of generation.h's verdicts; VERDICT_UNCHECKED if @inspector fails. */
const char *verdict_on(const char *inspector, const char *agent, const Secret *content);
