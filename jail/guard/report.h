/* What the guard tells the launcher and init. Warnings and masked files gather until they are sent.
 * They hold paths that a Jail has chosen, so the launcher cleans them. Any thread may call these.
 */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/sys/channel.h"

#define REPORT_WARNINGS_MAX 50

typedef enum {
    THREAD_MAIN,
    THREAD_CALLS,
    THREAD_COUNT
} GuardThread;

/* Says each thing once. */
void report_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void report_file(const char *key, const char *reason, const char *path);

/* Adds those that have not been sent to @conf. */
void report_copy_warnings(GString *conf);

/* Sends what has gathered, in a packet of this @kind, with the @journal's file or -1. */
void report_send(PacketKind kind, int journal);

/* For what the guard cannot go on without. The launcher ends the Jail. */
#define report_fatal(format, ...) (dprintf(STDERR_FILENO, format "\n", ##__VA_ARGS__), _exit(1))
#define report_failure(what, path) report_fatal("the guard cannot %s %s: %m", what, path)

/* Tells @init, twice a second, that the guard works; see init/watchdog.h. That stops with the
 * process, and when a thread has been busy with one job for too long. */
void report_start_heartbeat(int init);
void report_busy(GuardThread thread, bool is_busy);
