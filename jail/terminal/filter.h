/* The filter between a Jail's output and the user's terminal.
 *
 * The bytes are hostile. A terminal does more than draw: it hands out the clipboard, reads files,
 * and types back text of the sender's choosing. So only what is known to be harmless passes, and
 * only as whole, well-formed sequences, which leaves no room for the terminal's parser to read the
 * stream differently. The terminal is taken to speak UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A longer sequence is dropped. The longest honest ones set the clipboard. */
#define FILTER_SEQUENCE_MAX (128 * 1024)

#define FILTER_TITLE_MAX 80

/* Room for what filter_undo writes, and for what filter_run writes for @length bytes. */
#define FILTER_UNDO_MAX 512
#define FILTER_OUTPUT_MAX(length)                                                                  \
    ((FILTER_TITLE_MAX / 4 + 3) * (length) + FILTER_SEQUENCE_MAX + 256)

/* All zeros is the start. */
typedef struct {
    int state;
    size_t length;
    bool overflowed;
    char title[FILTER_TITLE_MAX];
    /* What the command has turned on and not yet off. */
    uint32_t modes;
    uint32_t leftovers;
    unsigned keyboard_depth;
    /* Gets each text before it goes to the clipboard, and may refuse it; or NULL. */
    bool (*note_copied)(const char *text);
    unsigned char held[FILTER_SEQUENCE_MAX];
} TerminalFilter;

/* Writes what may pass of @input to @output, and returns its length. An unfinished sequence is held
 * for the next call. */
size_t filter_run(TerminalFilter *filter, const unsigned char *input, size_t length,
                  unsigned char *output);

/* Whether the command has asked for pastes to be bracketed. */
bool filter_takes_pastes(const TerminalFilter *filter);

/* Writes the sequences that turn off what the command left on, and returns their length. */
size_t filter_undo(const TerminalFilter *filter, unsigned char *output);

/* Writes the sequences that save the terminal's title and set it to @title, and returns their
 * length. From then on every title starts with it, until filter_undo brings back the old one. */
size_t filter_set_title(TerminalFilter *filter, const char *title, unsigned char *output);
