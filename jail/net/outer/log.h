/* The log of connections, which all of a user's Gates append to. A line is a JSON object:
 *
 *     {LABEL, "time": SECONDS, "host": …, "port": …, "verdict": …, "reason": …,
 *      "count": …, "sent": BYTES, "received": BYTES}
 *
 * LABEL is the members that the launcher gave, which name the launch. Something new is written at
 * once. Repeats are added up, and written ever more seldom, each line with what has come since the
 * one before. So a Jail decides neither how many lines it causes, nor how fast. */
#pragma once

#include "jail/sys/channel.h"

#define LOG_SIZE_MAX (4 << 20) /* then the file gets LOG_OLDER after its name */
#define LOG_OLDER ".1"

typedef struct {
    const char *host;
    uint16_t port; /* 0 if the name was only looked up */
    bool allowed;
    const char *reason; /* or NULL */
    Traffic traffic;
    bool is_for_user_only;
} LogEntry;

/* The Jail reads the file @denied, which gets the first line of each denial. Opens nothing yet. The
 * strings must last. */
void log_init(const char *path, const char *denied, const char *label);

/* The strings in @entry are not trusted. Returns whether it is the first of its kind. */
bool log_note(const LogEntry *entry);

/* Adds a line for @entry to the Jail's file alone, and returns it; the caller owns it. The second
 * takes it out again. */
char *log_tell_jail(const LogEntry *entry);
void log_untell_jail(const char *line);

/* Writes the repeats, if it is time. Returns the milliseconds until the next call is due, or -1. */
int log_tend(void);

/* Writes them now. */
void log_flush(void);
