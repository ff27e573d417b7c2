/* The files that make a broker the broker: its lock, registry, socket and runtime folders. When
 * one is removed or replaced, as at a logout or when a backup is restored, the broker must leave,
 * so that the next launch can start one that stands on the new ones. */
#pragma once

#include "broker/paths.h"
#include "broker/wire.h"

typedef struct FileWatch FileWatch;

/* Quits @loop when one of the files is lost. */
FileWatch *file_watch_new(const BrokerPaths *paths, const char *runtime, GMainLoop *loop,
                          GError **error);
void file_watch_free(FileWatch *file_watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileWatch, file_watch_free)

/* Whether the lock's path now names another broker's lock. */
bool file_watch_is_taken(const FileWatch *file_watch);
