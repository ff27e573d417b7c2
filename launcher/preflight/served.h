/* The policy that Anthropic serves for a key's organisation. Claude Code asks for it only at
 * Anthropic's own address, which a sealed Account does not reach. So it is fetched here, through
 * the relay, and given to Claude Code as one more file of managed settings. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Those settings as JSON, which the caller owns; an empty object if there are none. The relay
 * listens at @port, and takes @placeholder. */
char *served_fetch(uint16_t port, const char *placeholder, GError **error);
