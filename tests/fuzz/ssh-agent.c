/* The input is what a Jail sends to the ssh agent. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/net/inner/inspect.h"
#include "tests/fuzz/fuzz.h"

#define PIECES_MAX 16
#define LIST_KEYS 11
#define SIGN 13
#define FAILURE "\0\0\0\1\5"

typedef struct {
    GString *passed;
    unsigned failures;
    bool is_refused;
} Outcome;

static Outcome
model(const uint8_t *data, size_t size)
{
    Outcome outcome = {g_string_new(NULL)};
    for (size_t at = 0; at + 5 <= size;) {
        guint32 length;
        memcpy(&length, data + at, sizeof length);
        length = GUINT32_FROM_BE(length);
        outcome.is_refused = length == 0 || length > SSH_MESSAGE_SIZE_MAX;
        if (outcome.is_refused)
            break;
        if (data[at + 4] == LIST_KEYS || data[at + 4] == SIGN)
            g_string_append_len(outcome.passed, (const char *)data + at,
                                (gssize)MIN(4 + length, size - at));
        else
            outcome.failures++;
        at += 4 + length;
    }
    return outcome;
}

/* As inner/connection.c does, until more bytes are needed. */
static void
pump(int gate, int jail, Inspection *cleared, Outcome *outcome)
{
    static char bytes[1 << 16];
    for (;;) {
        if (cleared->size == 0) {
            *cleared = inspect_ssh_agent(gate, "ssh-agent", 0);
            outcome->is_refused = cleared->action == INSPECT_REFUSE;
            if (cleared->action == INSPECT_WAIT || outcome->is_refused)
                return;

            ssize_t told = read(jail, bytes, sizeof bytes);
            g_assert_true(told < 0 || (told == sizeof FAILURE - 1 &&
                                       memcmp(bytes, FAILURE, sizeof FAILURE - 1) == 0));
            outcome->failures += told > 0;
        }

        ssize_t count = read(gate, bytes, MIN(cleared->size, sizeof bytes));
        if (count <= 0)
            return;
        if (cleared->action == INSPECT_PASS)
            g_string_append_len(outcome->passed, bytes, count);
        cleared->size -= (size_t)count;
    }
}

static void
check(const Outcome *expected, const uint8_t *data, size_t size, size_t step)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    g_autofd int gate = ends[0];
    g_autofd int jail = ends[1];
    g_autoptr(GString) passed = g_string_new(NULL);
    Outcome outcome = {passed};
    Inspection cleared = {0};
    for (size_t at = 0; at < size && !outcome.is_refused; at += step) {
        size_t length = MIN(step, size - at);
        g_assert_true(write(jail, data + at, length) == (ssize_t)length);
        pump(gate, jail, &cleared, &outcome);
    }
    g_assert_true(g_string_equal(passed, expected->passed));
    g_assert_true(outcome.failures == expected->failures &&
                  outcome.is_refused == expected->is_refused);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Outcome expected = model(data, size);
    check(&expected, data, size, size);
    check(&expected, data, size, size / PIECES_MAX + 1);
    g_string_free(expected.passed, TRUE);
    return 0;
}
