/* Replacing a key that has expired. When the provider refuses inference with a key from a command,
 * the relay writes a byte to the launcher. That runs the command again, and answers with one line:
 * the key, or nothing. A Jail can provoke a refusal, so the launcher is asked only so often. */
#pragma once

#include "jail/proxy/credential/provider.h"

#define SEALED_KEY_SIZE_MAX (64 << 10)

/* From now on the launcher is asked at the stream socket @launcher. */
void renew_enable(int launcher);

/* @first, or a copy with a later key. It lasts as long as the process. */
const SealedKey *renew_get_latest(const SealedKey *first);

/* Whether there is a later key than that of @refused. It may wait for one. */
bool renew_after(const SealedKey *refused);
