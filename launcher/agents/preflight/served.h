/* The policy that Anthropic serves for an organisation. Claude Code asks for it only at Anthropic's
 * own address, which a sealed Account does not reach. So it is fetched here, through the relay, and
 * given to Claude Code as one more file of managed settings. For any other Account it is fetched
 * here too, but only to be checked. Every wait has a limit, and is not silent. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Those settings as JSON, which the caller owns; an empty object if there are none. The relay
 * listens at @port, and takes @placeholder. */
char *served_fetch_sealed(uint16_t port, const char *placeholder, GError **error);

/* The same, from Anthropic; @credential is a source's "served" in config.h. It is NULL with no
 * @error if Anthropic is out of reach, if the credential is missing or a personal plan's, or if it
 * @is_rejected. */
char *served_fetch(const json_t *credential, bool *is_rejected, GError **error);

/* Runs an agent so that it renews its login, or its own copy of a policy. Returns NULL if it
 * succeeds, and otherwise why not, which the caller owns. */
char *served_renew(char **arguments);

/* Set it when nobody is waiting. */
extern bool served_is_quiet;
