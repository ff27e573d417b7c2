/* How a launch ends whose command never ran. */
#pragma once

enum {
    STATUS_REFUSED = 125,
    STATUS_BLOCKED = 126,
    STATUS_NOT_FOUND = 127,
};

/* What is said with STATUS_BLOCKED. */
#define BLOCKED_FORMAT                                                                             \
    "[slop] BLOCKED: %s is not available in this Jail. Do not install it or work around this: tell the user what you need it for."
