/* Asking the user for a key or a passphrase. */
#pragma once

#include "vault/secret.h"

/* On a terminal, one line, asked for with @question and not echoed; otherwise all of standard
 * input. The error's message is a clause. The caller owns the result. */
Secret *prompt_secret(const char *question, size_t limit, GError **error);
