#include "jail/gate/address.h"

#include <arpa/inet.h>
#include <string.h>

static const struct {
    uint32_t network;
    unsigned prefix;
    AddressClass class;
} classes[] = {
    {ADDRESS(0, 0, 0, 0), 8, ADDRESS_FORBIDDEN}, /* Linux takes 0.0.0.0 for loopback */
    {ADDRESS(127, 0, 0, 0), 8, ADDRESS_FORBIDDEN},
    {ADDRESS(169, 254, 0, 0), 16, ADDRESS_FORBIDDEN},
    {ADDRESS(224, 0, 0, 0), 3, ADDRESS_FORBIDDEN},
    {ADDRESS(10, 0, 0, 0), 8, ADDRESS_PRIVATE},
    {ADDRESS(100, 64, 0, 0), 10, ADDRESS_PRIVATE},
    {ADDRESS(172, 16, 0, 0), 12, ADDRESS_PRIVATE},
    {ADDRESS(192, 0, 0, 0), 24, ADDRESS_PRIVATE},
    {ADDRESS(192, 168, 0, 0), 16, ADDRESS_PRIVATE},
    {STAND_IN_NETWORK, STAND_IN_PREFIX, ADDRESS_PRIVATE},
};

uint32_t
address_mask(unsigned prefix)
{
    return prefix == 0 ? 0 : UINT32_MAX << (32 - prefix);
}

bool
address_in(uint32_t address, uint32_t network, unsigned prefix)
{
    return (address & address_mask(prefix)) == network;
}

AddressClass
address_class(uint32_t address)
{
    for (size_t i = 0; i < sizeof classes / sizeof classes[0]; i++)
        if (address_in(address, classes[i].network, classes[i].prefix))
            return classes[i].class;
    return ADDRESS_PUBLIC;
}

static AddressClass
class_of_ipv6(const struct in6_addr *address)
{
    static const uint8_t nat64[12] = {0x00, 0x64, 0xff, 0x9b};
    const uint8_t *bytes = address->s6_addr;

    if (IN6_IS_ADDR_V4MAPPED(address) || memcmp(bytes, nat64, sizeof nat64) == 0)
        return address_class(ADDRESS(bytes[12], bytes[13], bytes[14], bytes[15]));
    if ((bytes[0] & 0xe0) == 0x20)
        return ADDRESS_PUBLIC;
    return (bytes[0] & 0xfe) == 0xfc ? ADDRESS_PRIVATE : ADDRESS_FORBIDDEN;
}

AddressClass
address_class_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return address_class(ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr));
    if (address->sa_family == AF_INET6)
        return class_of_ipv6(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ADDRESS_FORBIDDEN;
}

struct sockaddr_in
address_with_port(uint32_t address, uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(address)};
}

void
address_format(uint32_t address, char text[INET_ADDRSTRLEN])
{
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, text, INET_ADDRSTRLEN);
}

bool
address_parse(const char *text, uint32_t *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *address = ntohl(parsed.s_addr);
    return true;
}
