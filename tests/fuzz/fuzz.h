/* What the fuzz targets share. A target gives one input to one parser, and aborts if the result
 * breaks a rule. It is linked with libFuzzer by tests/fuzz/run, and otherwise with replay.c. It
 * touches only memory, socket pairs and its own temporary folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* libFuzzer's names. Each target defines the second. Both return 0. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An input of several parts has a line "====" between them. This takes the next part off @data and
 * @size; after the last, they are empty. The caller owns it. */
GString *fuzz_take_part(const uint8_t **data, size_t *size);

/* Whether @text has @wanted in it, before or after any NUL. */
bool fuzz_contains(const GString *text, const char *wanted);

/* The real path of @name in a folder that is removed at exit. The caller owns it. */
char *fuzz_path(const char *name);

/* Writes that file, with the folders above it. */
void fuzz_write(const char *name, const void *bytes, size_t size);

/* One end of a socket pair, which does not block. It gives @text, and then the end of the stream;
 * with @in_pieces, a little for each read. Sets @far to the other end. The caller owns both. */
int fuzz_socket(const GString *text, bool in_pieces, int *far);

/* All that comes at @far until the first end is closed. Takes @far. The caller owns the result. */
GString *fuzz_drain(int far);
