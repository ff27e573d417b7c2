/* Reading API keys: from a file, from a command, or from the user. A key is one word of printable
 * ASCII; a byte order mark and white space around it are dropped. No error repeats any of it. */
#pragma once

#include "accounts/account.h"
#include "launcher/host/exposure.h"
#include "vault/secret.h"

#define API_KEY_SIZE_MAX 16384

/* The key of an Account that has a keyFile or a keyCommand. The caller owns it. */
Secret *api_key_fetch(const Account *account, const Places *places, Exposure *exposure,
                      GError **error);

/* A key from standard input; on a terminal, asked for and not echoed. The caller owns it. */
Secret *api_key_from_stdin(const char *account, GError **error);
