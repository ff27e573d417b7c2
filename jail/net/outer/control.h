/* The Gate's control socket, as policy/launch-dir.h describes it. Its clients are the user's own
 * processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A listening socket, or -1. */
int control_listen(const char *launch_dir, GError **error);

bool control_serve(int listener);

/* The inner half has taken the whitelist with this @id, and met the errno @cause, or 0. */
void control_confirm(uint64_t id, int cause);
