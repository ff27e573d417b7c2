/* The input is the first bytes of a connection. */
#include "jail/net/inner/hello.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

#define RECORD_HEADER_SIZE 5

/* The Gate decides on what has come so far. No later bytes may change a verdict that passes, nor
 * any verdict where TLS is expected. */
static void
check_verdict_lasts(const uint8_t *data, size_t size, bool expected)
{
    char name[HELLO_NAME_SIZE], early_name[HELLO_NAME_SIZE];
    Hello whole = hello_read(data, size, expected, name);
    g_assert_true(whole != HELLO_PARTIAL || size < HELLO_SIZE_MAX);

    for (size_t length = 0; length < size; length += 1 + length / 4) {
        Hello early = hello_read(data, length, expected, early_name);
        if (early == HELLO_PARTIAL || (early == HELLO_MALFORMED && !expected))
            continue;
        g_assert_cmpint(early, ==, whole);
        g_assert_true(early != HELLO_NAMED || g_str_equal(early_name, name));
    }
}

/* The same handshake, in records of at most @step bytes. */
static GByteArray *
cut_anew(const uint8_t *data, size_t size, uint8_t step)
{
    GByteArray *records = g_byte_array_new();
    for (size_t at = 0; at + RECORD_HEADER_SIZE <= size;) {
        const uint8_t *header = data + at;
        at += RECORD_HEADER_SIZE;
        for (size_t end = MIN(size, at + (header[3] << 8 | header[4])); at < end;) {
            uint8_t length = MIN(step, end - at);
            g_byte_array_append(records, (uint8_t[]){header[0], 3, 1, 0, length},
                                RECORD_HEADER_SIZE);
            g_byte_array_append(records, data + at, length);
            at += length;
        }
    }
    return records;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_verdict_lasts(data, size, true);
    check_verdict_lasts(data, size, false);

    char name[HELLO_NAME_SIZE], again[HELLO_NAME_SIZE];
    if (hello_read(data, size, true, name) != HELLO_NAMED)
        return 0;
    g_assert_null(strpbrk(name, G_CSET_A_2_Z));

    g_autoptr(GByteArray) records = cut_anew(data, size, 1 + size % 16);
    if (records->len < HELLO_SIZE_MAX) {
        g_assert_cmpint(hello_read(records->data, records->len, true, again), ==, HELLO_NAMED);
        g_assert_cmpstr(again, ==, name);
    }
    return 0;
}
