/* What the guard has to tell the launcher. It may be added to from any thread. */
#pragma once

#include <glib.h>

#include "jail/sys/channel.h"

#define REPORT_WARNINGS_MAX 50

/* Says each thing once. */
void report_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void report_file(const char *key, const char *reason, const char *path);

/* Adds those that have not been sent to @conf. */
void report_copy_warnings(GString *conf);

/* Sends what has gathered, in a packet of this @kind, with the @journal's file or -1. */
void report_send(PacketKind kind, int journal);

/* For what the guard cannot go on without. The launcher ends the Jail. */
_Noreturn void report_fatal(const char *format, ...) G_GNUC_PRINTF(1, 2);
_Noreturn void report_failure(const char *what, const char *path);
