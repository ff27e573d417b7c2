#include "broker/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    char magic[4];
    guint32 version;
    guint32 body_length;
    guint32 secret_length;
} Header;

enum {
    PART_HEADER,
    PART_BODY,
    PART_SECRET,
    PART_COUNT
};

struct Transfer {
    Header header;
    char *text;
    struct iovec parts[PART_COUNT]; /* what is left of each */
    Message *incoming;
    size_t body_limit;
    int outgoing_fd;
};

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} OneDescriptor;

static const char magic[4] = {'s', 'l', 'o', 'p'};

Message *
message_new(json_t *body)
{
    Message *message = g_new(Message, 1);
    *message = (Message){.version = WIRE_VERSION, .body = body, .fd = -1};
    return message;
}

void
message_free(Message *message)
{
    if (message == NULL)
        return;
    json_decref(message->body);
    secret_free(message->secret);
    g_clear_fd(&message->fd, NULL);
    g_free(message);
}

const char *
wire_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *
message_text(const Message *message, const char *key)
{
    return wire_text(message->body, key);
}

json_int_t
wire_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

json_t *
wire_text_new(const char *text)
{
    g_autofree char *valid = text != NULL ? g_utf8_make_valid(text, -1) : NULL;
    return valid != NULL ? json_string(valid) : json_null();
}

json_t *
wire_path_new(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/@", FALSE);
    return json_string(escaped);
}

char *
wire_path_get(const json_t *value)
{
    return g_uri_unescape_string(json_string_value(value), NULL);
}

static Transfer *
transfer_new(void)
{
    Transfer *transfer = g_new0(Transfer, 1);
    transfer->parts[PART_HEADER] = (struct iovec){&transfer->header, sizeof(Header)};
    transfer->outgoing_fd = -1;
    return transfer;
}

void
transfer_free(Transfer *transfer)
{
    if (transfer == NULL)
        return;
    message_free(transfer->incoming);
    g_free(transfer->text);
    g_free(transfer);
}

/* Counts @count bytes as moved. Returns whether any are left. */
static bool
advance(Transfer *transfer, size_t count)
{
    bool left = false;
    for (struct iovec *part = transfer->parts; part < transfer->parts + PART_COUNT; part++) {
        size_t step = MIN(count, part->iov_len);
        if (step > 0)
            *part = (struct iovec){(char *)part->iov_base + step, part->iov_len - step};
        count -= step;
        left |= part->iov_len > 0;
    }
    return left;
}

Transfer *
transfer_new_incoming(size_t body_limit)
{
    Transfer *transfer = transfer_new();
    transfer->incoming = message_new(NULL);
    transfer->body_limit = body_limit;
    return transfer;
}

static bool
make_room(Transfer *transfer)
{
    size_t body_length = GUINT32_FROM_LE(transfer->header.body_length);
    size_t secret_length = GUINT32_FROM_LE(transfer->header.secret_length);
    if (memcmp(transfer->header.magic, magic, sizeof magic) != 0 || body_length == 0 ||
        body_length > transfer->body_limit || secret_length > WIRE_SECRET_MAX)
        return false;

    transfer->text = g_malloc(body_length);
    transfer->parts[PART_BODY] = (struct iovec){transfer->text, body_length};
    if (secret_length > 0) {
        transfer->incoming->secret = secret_new(secret_length);
        transfer->parts[PART_SECRET] =
            (struct iovec){transfer->incoming->secret->bytes, secret_length};
    }
    return true;
}

static ssize_t
receive_some(Transfer *transfer, int socket)
{
    OneDescriptor rights;
    struct msghdr packet = {
        .msg_iov = transfer->parts,
        .msg_iovlen = PART_COUNT,
        .msg_control = &rights,
        .msg_controllen = CMSG_LEN(sizeof(int)), /* the kernel closes any beyond the first */
    };
    ssize_t count = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count > 0 && packet.msg_controllen >= CMSG_LEN(sizeof(int)) &&
        rights.header.cmsg_type == SCM_RIGHTS) {
        g_clear_fd(&transfer->incoming->fd, NULL);
        memcpy(&transfer->incoming->fd, CMSG_DATA(&rights.header), sizeof(int));
    }
    return count;
}

TransferResult
transfer_receive(Transfer *transfer, int socket, Message **message)
{
    for (;;) {
        ssize_t count = receive_some(transfer, socket);
        if (count <= 0)
            return count < 0 && errno == EAGAIN ? TRANSFER_AGAIN : TRANSFER_CUT;
        if (advance(transfer, (size_t)count))
            continue;
        if (transfer->text != NULL)
            break;
        if (!make_room(transfer))
            return TRANSFER_MALFORMED;
    }

    transfer->incoming->version = GUINT32_FROM_LE(transfer->header.version);
    transfer->incoming->body =
        json_loadb(transfer->text, GUINT32_FROM_LE(transfer->header.body_length),
                   JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(transfer->incoming->body))
        return TRANSFER_MALFORMED;
    *message = g_steal_pointer(&transfer->incoming);
    return TRANSFER_DONE;
}

Transfer *
transfer_new_outgoing(const Message *message)
{
    Transfer *transfer = transfer_new();
    transfer->text = json_dumps(message->body, JSON_COMPACT);
    g_assert(transfer->text != NULL);
    transfer->outgoing_fd = message->fd;
    transfer->parts[PART_BODY] = (struct iovec){transfer->text, strlen(transfer->text)};
    if (message->secret != NULL)
        transfer->parts[PART_SECRET] =
            (struct iovec){message->secret->bytes, message->secret->length};

    memcpy(transfer->header.magic, magic, sizeof magic);
    transfer->header.version = GUINT32_TO_LE(message->version);
    transfer->header.body_length = GUINT32_TO_LE(transfer->parts[PART_BODY].iov_len);
    transfer->header.secret_length = GUINT32_TO_LE(transfer->parts[PART_SECRET].iov_len);
    return transfer;
}

TransferResult
transfer_send(Transfer *transfer, int socket)
{
    for (;;) {
        OneDescriptor rights = {.space = {0}};
        struct msghdr packet = {.msg_iov = transfer->parts, .msg_iovlen = PART_COUNT};
        if (transfer->outgoing_fd >= 0) {
            rights.header.cmsg_len = CMSG_LEN(sizeof(int));
            rights.header.cmsg_level = SOL_SOCKET;
            rights.header.cmsg_type = SCM_RIGHTS;
            memcpy(CMSG_DATA(&rights.header), &transfer->outgoing_fd, sizeof(int));
            packet.msg_control = &rights;
            packet.msg_controllen = sizeof rights;
        }

        ssize_t count = sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0)
            return errno == EAGAIN ? TRANSFER_AGAIN : TRANSFER_CUT;
        transfer->outgoing_fd = -1;
        if (!advance(transfer, (size_t)count))
            return TRANSFER_DONE;
    }
}

gint64
wire_deadline(int seconds)
{
    return g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
}

bool
wire_wait(int fd, short events, gint64 deadline)
{
    gint64 left = deadline - g_get_monotonic_time();
    return left > 0 && poll(&(struct pollfd){fd, events}, 1, (int)(left / 1000) + 1) != 0;
}

TransferResult
wire_send(int socket, const Message *message, gint64 deadline)
{
    g_autoptr(Transfer) transfer = transfer_new_outgoing(message);
    TransferResult result;
    while ((result = transfer_send(transfer, socket)) == TRANSFER_AGAIN &&
           wire_wait(socket, POLLOUT, deadline))
        continue;
    return result;
}

TransferResult
wire_receive(int socket, size_t body_limit, gint64 deadline, Message **message)
{
    g_autoptr(Transfer) transfer = transfer_new_incoming(body_limit);
    TransferResult result;
    while ((result = transfer_receive(transfer, socket, message)) == TRANSFER_AGAIN &&
           wire_wait(socket, POLLIN, deadline))
        continue;
    return result;
}

bool
wire_peer_is_self(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}
