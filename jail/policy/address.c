#include "jail/policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#define IPV4_OFFSET 12

bool
address_is_ipv4(Address address)
{
    return memcmp(address.bytes, IPV4(0, 0, 0, 0).bytes, IPV4_OFFSET) == 0;
}

bool
address_equal(Address one, Address other)
{
    return memcmp(one.bytes, other.bytes, sizeof one.bytes) == 0;
}

uint32_t
address_to_number(Address address)
{
    uint32_t number;
    memcpy(&number, address.bytes + IPV4_OFFSET, sizeof number);
    return ntohl(number);
}

Address
address_from_number(uint32_t number)
{
    return IPV4(number >> 24, number >> 16, number >> 8, number);
}

/* The bits of the byte at @index that lie beyond @prefix. */
static uint8_t
host_bits(unsigned index, unsigned prefix)
{
    return prefix <= index * 8 ? 0xff : prefix >= index * 8 + 8 ? 0 : 0xff >> (prefix - index * 8);
}

Address
address_first(Address address, unsigned prefix)
{
    for (unsigned i = 0; i < sizeof address.bytes; i++)
        address.bytes[i] &= ~host_bits(i, prefix);
    return address;
}

Address
address_last(Address address, unsigned prefix)
{
    for (unsigned i = 0; i < sizeof address.bytes; i++)
        address.bytes[i] |= host_bits(i, prefix);
    return address;
}

bool
address_in(Address address, Address network, unsigned prefix)
{
    return address_is_ipv4(address) == address_is_ipv4(network) &&
           address_equal(address_first(address, prefix), network);
}

bool
address_is_loopback(Address address)
{
    return address_in(address, IPV4(127, 0, 0, 0), IPV4_PREFIX(8)) ||
           address_equal(address, LOOPBACK_IPV6);
}

bool
address_is_stand_in(Address address)
{
    return address_in(address, STAND_IN_NETWORK, STAND_IN_PREFIX);
}

static AddressClass
class_of_ipv4(Address address)
{
    const struct {
        Address network;
        unsigned bits;
        AddressClass class;
    } classes[] = {
        {IPV4(0, 0, 0, 0), 8, ADDRESS_FORBIDDEN}, /* Linux takes 0.0.0.0 for loopback */
        {IPV4(127, 0, 0, 0), 8, ADDRESS_FORBIDDEN}, {IPV4(169, 254, 0, 0), 16, ADDRESS_FORBIDDEN},
        {IPV4(224, 0, 0, 0), 3, ADDRESS_FORBIDDEN}, {IPV4(10, 0, 0, 0), 8, ADDRESS_PRIVATE},
        {IPV4(100, 64, 0, 0), 10, ADDRESS_PRIVATE}, {IPV4(172, 16, 0, 0), 12, ADDRESS_PRIVATE},
        {IPV4(192, 0, 0, 0), 24, ADDRESS_PRIVATE},  {IPV4(192, 168, 0, 0), 16, ADDRESS_PRIVATE},
        {STAND_IN_NETWORK, 15, ADDRESS_PRIVATE},
    };
    for (size_t i = 0; i < sizeof classes / sizeof classes[0]; i++)
        if (address_in(address, classes[i].network, IPV4_PREFIX(classes[i].bits)))
            return classes[i].class;
    return ADDRESS_PUBLIC;
}

AddressClass
address_class(Address address)
{
    const uint8_t *bytes = address.bytes;
    if (address_is_ipv4(address) ||
        address_in(address, (Address){{0x00, 0x64, 0xff, 0x9b}}, 96)) /* NAT64 */
        return class_of_ipv4(IPV4(bytes[12], bytes[13], bytes[14], bytes[15]));
    if (address_in(address, (Address){{0x20, 0x02}}, 16)) /* 6to4 */
        return class_of_ipv4(IPV4(bytes[2], bytes[3], bytes[4], bytes[5]));
    if ((bytes[0] & 0xe0) == 0x20)
        return ADDRESS_PUBLIC;
    return (bytes[0] & 0xfe) == 0xfc ? ADDRESS_PRIVATE : ADDRESS_FORBIDDEN;
}

Address
address_of(const struct sockaddr *socket_address)
{
    Address address = {{0}};
    if (socket_address->sa_family == AF_INET)
        address = address_from_number(
            ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr));
    if (socket_address->sa_family == AF_INET6)
        memcpy(address.bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr,
               sizeof address.bytes);
    return address;
}

uint16_t
address_port_of(const SocketAddress *socket_address)
{
    return ntohs(socket_address->any.sa_family == AF_INET ? socket_address->v4.sin_port
                                                          : socket_address->v6.sin6_port);
}

socklen_t
address_with_port(Address address, uint16_t port, SocketAddress *result)
{
    if (address_is_ipv4(address)) {
        result->v4 =
            (struct sockaddr_in){AF_INET, htons(port), {htonl(address_to_number(address))}};
        return sizeof result->v4;
    }
    result->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&result->v6.sin6_addr, address.bytes, sizeof address.bytes);
    return sizeof result->v6;
}

void
address_format(Address address, char text[INET6_ADDRSTRLEN])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address.bytes + IPV4_OFFSET, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address.bytes, text, INET6_ADDRSTRLEN);
}

bool
address_parse(const char *text, Address *address)
{
    *address = IPV4(0, 0, 0, 0);
    return inet_pton(AF_INET, text, address->bytes + IPV4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

unsigned
port_pair_pack(PortPair pair)
{
    return (unsigned)pair.listened << 16 | pair.target;
}

PortPair
port_pair_unpack(unsigned number)
{
    return (PortPair){(uint16_t)(number >> 16), (uint16_t)number};
}
