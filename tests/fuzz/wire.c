/* The input is what comes on the broker's socket. It is also tried as the body of a message, since
 * few changes to a body leave its length right. */
#include "broker/wire.h"

#include <string.h>
#include <sys/socket.h>

#include "tests/fuzz/fuzz.h"

#define PIECES_MAX 16

static void
open_pair(int *sender, int *receiver)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    *sender = ends[0];
    *receiver = ends[1];
}

/* The message in @data, which comes @step bytes at a time; or NULL. */
static Message *
receive(const uint8_t *data, size_t size, size_t step, TransferResult *result)
{
    g_autofd int sender = -1;
    g_autofd int receiver = -1;
    open_pair(&sender, &receiver);
    g_autoptr(Transfer) transfer = transfer_new_incoming(WIRE_REQUEST_MAX);
    Message *message = NULL;
    *result = TRANSFER_AGAIN;
    for (size_t at = 0; at < size && *result == TRANSFER_AGAIN; at += step) {
        size_t length = MIN(step, size - at);
        g_assert_true(send(sender, data + at, length, MSG_DONTWAIT) == (ssize_t)length);
        *result = transfer_receive(transfer, receiver, &message);
    }
    g_assert_true((message != NULL) == (*result == TRANSFER_DONE));
    return message;
}

static void
check_equal(const Message *one, const Message *other)
{
    g_assert_true(one->version == other->version && json_equal(one->body, other->body));
    g_assert_true(one->secret == NULL
                      ? other->secret == NULL
                      : other->secret != NULL && secret_equal(one->secret, other->secret));
}

static void
check_sending(const Message *message)
{
    g_autofd int sender = -1;
    g_autofd int receiver = -1;
    open_pair(&sender, &receiver);
    g_autoptr(Transfer) outgoing = transfer_new_outgoing(message);
    g_autoptr(Transfer) incoming = transfer_new_incoming(WIRE_REQUEST_MAX);
    g_autoptr(Message) again = NULL;
    for (TransferResult sent = TRANSFER_AGAIN; sent != TRANSFER_DONE;) {
        sent = transfer_send(outgoing, sender);
        g_assert_true(sent != TRANSFER_CUT && transfer_receive(incoming, receiver, &again) == sent);
    }
    check_equal(message, again);
}

static void
check_members(const json_t *body)
{
    g_autofree char *path =
        wire_path_get(json_object_get(json_object_get(body, "project"), "repository"));
    if (path != NULL) {
        g_autoptr(json_t) written = wire_path_new(path);
        g_autofree char *again = wire_path_get(written);
        g_assert_cmpstr(again, ==, path);
    }

    g_autoptr(Account) account = account_from_json(json_object_get(body, "account"), NULL);
    if (account != NULL) {
        g_assert_true(strchr(account->name, '/') == NULL && !g_str_equal(account->name, ".."));
        g_autoptr(json_t) written = account_to_json(account);
        g_autoptr(Account) again = account_from_json(written, NULL);
        g_assert_true(again != NULL && account_equal(again, account) &&
                      again->is_sealed == account->is_sealed);
    }
}

static void
check_stream(const uint8_t *data, size_t size)
{
    TransferResult at_once, in_pieces;
    g_autoptr(Message) message = receive(data, size, size, &at_once);
    g_autoptr(Message) pieced = receive(data, size, size / PIECES_MAX + 1, &in_pieces);
    g_assert_cmpint(in_pieces, ==, at_once);
    if (message == NULL)
        return;

    g_assert_true(json_is_object(message->body) && message->fd < 0);
    check_equal(message, pieced);
    check_sending(message);
    check_members(message->body);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_stream(data, size);

    const guint32 numbers[] = {GUINT32_TO_LE(WIRE_VERSION), GUINT32_TO_LE(size), 0};
    g_autoptr(GString) framed = g_string_new("slop");
    g_string_append_len(framed, (const char *)numbers, sizeof numbers);
    g_string_append_len(framed, (const char *)data, (gssize)size);
    check_stream((const uint8_t *)framed->str, framed->len);
    return 0;
}
