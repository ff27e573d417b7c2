/* A bounded walk over the folders near one: those above it, itself, and a few levels below. It
 * follows no link, and in a checkout it goes only to the top ones. */
#pragma once

#include <stdbool.h>

/* Returns whether @path is the top of a checkout. */
typedef bool NearbyVisit(void *data, const char *path);

/* From the top down. @path is real. */
void nearby_visit(const char *path, NearbyVisit *visit, void *data);
