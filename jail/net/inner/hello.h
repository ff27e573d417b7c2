/* Reading the name in a TLS hello. The bytes are the first that a Jail sends, and are hostile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HELLO_SIZE_MAX 32768 /* with the headers of its records */
#define HELLO_NAME_SIZE 256

typedef enum {
    HELLO_PARTIAL, /* more bytes are needed */
    HELLO_NONE,    /* another protocol, or a hello without a name */
    HELLO_NAMED,
    HELLO_MALFORMED,
} Hello;

/* For HELLO_NAMED, sets @name, in lower case and without a final dot. Where TLS is @expected, any
 * of its records that comes before a hello is malformed: a server might skip it, and read the
 * hello. */
Hello hello_read(const uint8_t *bytes, size_t length, bool expected, char name[HELLO_NAME_SIZE]);
