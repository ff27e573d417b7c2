#include "jail/net/inner/name-server.h"

#include <sys/socket.h>

#include "jail/net/denials.h"
#include "jail/net/inner/dns.h"
#include "jail/net/inner/listeners.h"
#include "jail/policy/address.h"
#include "jail/sys/loop.h"

static Watch server;

static size_t
answer(uint8_t packet[DNS_PACKET_MAX], const DnsQuestion *question)
{
    uint32_t address = 0;
    if (!listeners_stand_in(question->name, &address))
        return dns_reply(packet, question, DNS_FAILURE, 0);
    if (address != 0)
        return dns_reply(packet, question, DNS_ANSWER, question->wants_ipv4 ? address : 0);

    if (question->wants_address && question->name[0] != '\0')
        denials_tell(question->name, 0, NULL);
    return dns_reply(packet, question, DNS_NO_SUCH_NAME, 0);
}

static void
on_query(Watch *watch, uint32_t events)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct sockaddr_in client;
    socklen_t size = sizeof client;
    ssize_t length =
        recvfrom(watch->fd, packet, sizeof packet, 0, (struct sockaddr *)&client, &size);

    DnsQuestion question;
    if (length > 0 && dns_parse(packet, (size_t)length, &question))
        sendto(watch->fd, packet, answer(packet, &question), 0, (struct sockaddr *)&client, size);
}

bool
name_server_init(void)
{
    SocketAddress local;
    socklen_t size = address_with_port(NAME_SERVER_ADDRESS, DNS_PORT, &local);
    server.fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    server.ready = on_query;
    return server.fd >= 0 && bind(server.fd, &local.any, size) == 0 && loop_watch(&server, EPOLLIN);
}
