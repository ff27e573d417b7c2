/* Names of images and containers. */
#pragma once

#include <stdbool.h>

#define NAME_LENGTH_MAX 512

/* Whether it starts with a transport, such as "dir:". Merely to look such an image up, Podman opens
 * or creates what follows, on the host. */
bool name_has_transport(const char *name);

/* Whether it could name an image or a container, and nothing else. It may be NULL. */
bool name_is_plain(const char *name);
