/* Many real paths, in which one is found quickly. They are borrowed, and kept in order. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef GPtrArray PathSet;

void path_set_add(PathSet *set, const char *path);

/* Whether one of them is @path, or holds it. */
bool path_set_covers(const PathSet *set, const char *path);

/* Appends to @paths those that are @tree, or lie in it. */
void path_set_list_within(const PathSet *set, const char *tree, GPtrArray *paths);
