/* The Gate's control socket, as policy/launch-dir.h describes it. Its clients are the user's own
 * processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool control_serve(int listener);

/* The inner half has taken the whitelist with this @id, and met the errno @cause, or 0. */
void control_confirm(uint64_t id, int cause);
