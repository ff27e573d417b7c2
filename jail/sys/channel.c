#include "jail/sys/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * PACKET_FDS_MAX)];
} ControlSpace;

Packet
packet_make(PacketKind kind, int value)
{
    Packet packet = {.kind = (int32_t)kind, .value = value};
    for (int i = 0; i < PACKET_FDS_MAX; i++)
        packet.fds[i] = -1;
    return packet;
}

void
packet_close_fds(Packet *packet)
{
    for (int i = 0; i < PACKET_FDS_MAX; i++) {
        if (packet->fds[i] >= 0)
            close(packet->fds[i]);
        packet->fds[i] = -1;
    }
}

bool
channel_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

bool
channel_send(int channel, const Packet *packet, bool wait)
{
    ControlSpace control = {.space = {0}};
    size_t size = 0;
    for (int i = 0; i < PACKET_FDS_MAX; i++) {
        if (packet->fds[i] >= 0) {
            memcpy(CMSG_DATA(&control.header) + size, &packet->fds[i], sizeof(int));
            size += sizeof(int);
        }
    }
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;

    struct msghdr message = {
        .msg_iov = &(struct iovec){(void *)packet, sizeof *packet},
        .msg_iovlen = 1,
        .msg_control = size > 0 ? &control : NULL,
        .msg_controllen = size > 0 ? CMSG_SPACE(size) : 0,
    };
    int flags = MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT);
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, flags)) >= 0;
}

bool
channel_tell(int channel, PacketKind kind, int value)
{
    Packet packet = packet_make(kind, value);
    return channel_send(channel, &packet, false);
}

/* The sender's numbers say only which places are filled. */
static void
place_fds(Packet *packet, const unsigned char *received, size_t count)
{
    size_t used = 0;
    for (int i = 0; i < PACKET_FDS_MAX; i++) {
        if (packet->fds[i] >= 0 && used < count)
            memcpy(&packet->fds[i], received + sizeof(int) * used++, sizeof(int));
        else
            packet->fds[i] = -1;
    }
    for (int extra; used < count; used++) {
        memcpy(&extra, received + sizeof(int) * used, sizeof(int));
        close(extra);
    }
}

bool
channel_receive(int channel, Packet *packet, int milliseconds)
{
    *packet = packet_make(0, 0);
    if (milliseconds != 0)
        TEMP_FAILURE_RETRY(
            poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, milliseconds));

    ControlSpace control = {.space = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){packet, sizeof *packet},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t length = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that left with packets unread causes this once, ahead of its own last words. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return false;

    bool has_fds = message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS;
    place_fds(packet, CMSG_DATA(&control.header),
              has_fds ? (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0);
    packet->lost_fds = message.msg_flags & MSG_CTRUNC;
    packet->text[PACKET_TEXT_SIZE - 1] = packet->reason[PACKET_TEXT_SIZE - 1] = '\0';
    if (length != (ssize_t)sizeof *packet) {
        packet_close_fds(packet);
        errno = EPIPE;
        return false;
    }
    return true;
}
