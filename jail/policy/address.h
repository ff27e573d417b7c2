/* IP addresses of both families, and which kind of place each is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* An IPv4 address is held as ::ffff:a.b.c.d, and its prefixes count from there. */
typedef struct {
    uint8_t bytes[16];
} Address;

#define ADDRESS_BITS 128
#define IPV4_PREFIX(bits) (96 + (bits))
#define IPV4(a, b, c, d) ((Address){{[10] = 0xff, 0xff, a, b, c, d}})

#define LOOPBACK_IPV4 IPV4(127, 0, 0, 1)
#define LOOPBACK_IPV6 ((Address){{[15] = 1}})
#define LOOPBACK_TEXT "127.0.0.1"
#define LOOPBACK_NAME "localhost" /* either of the two */

/* Inside a Jail, each whitelisted name stands for one address from 198.18.0.0/15. */
#define STAND_IN_NETWORK IPV4(198, 18, 0, 0)
#define STAND_IN_PREFIX IPV4_PREFIX(15)

/* In their place, for a program that refuses every reserved address. Nothing on the internet serves
 * there, and such a Jail could not reach it. */
#define PUBLIC_STAND_IN_NETWORK IPV4(28, 0, 0, 0)

/* The Jail's own address, and its name server's. */
#define JAIL_ADDRESS IPV4(198, 18, 0, 1)
#define JAIL_ADDRESS_TEXT "198.18.0.1"
#define NAME_SERVER_ADDRESS IPV4(127, 0, 0, 53)
#define NAME_SERVER_TEXT "127.0.0.53"

/* An unrestricted Jail's router, which is also its name server. */
#define ROUTER_TEXT "198.18.0.2"

typedef enum {
    ADDRESS_PUBLIC, /* the documentation ranges too */
    ADDRESS_PRIVATE,
    ADDRESS_FORBIDDEN, /* this machine, the link (and so cloud metadata), multicast */
} AddressClass;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

bool address_is_ipv4(Address address);
bool address_equal(Address one, Address other);

/* An IPv4 address as a number in host byte order, and back. */
uint32_t address_to_number(Address address);
Address address_from_number(uint32_t number);

/* The first and the last address of a range. */
Address address_first(Address address, unsigned prefix);
Address address_last(Address address, unsigned prefix);

/* An IPv4 address is in no IPv6 range. */
bool address_in(Address address, Address network, unsigned prefix);
bool address_is_loopback(Address address);
bool address_is_stand_in(Address address);
AddressClass address_class(Address address);

/* Of another family, it is "::". */
Address address_of(const struct sockaddr *socket_address);
uint16_t address_port_of(const SocketAddress *socket_address);

/* Fills in @result, and returns its length. */
socklen_t address_with_port(Address address, uint16_t port, SocketAddress *result);

void address_format(Address address, char text[INET6_ADDRSTRLEN]);

/* Takes four decimal numbers, or IPv6 without brackets or a zone, and nothing else. */
bool address_parse(const char *text, Address *address);

/* A port that is listened at, and the port that its connections go to. */
typedef struct {
    uint16_t listened;
    uint16_t target;
} PortPair;

#define PORTS_MAX 1024 /* forwarded ones, and as many published */

/* As one number, and back. */
unsigned port_pair_pack(PortPair pair);
PortPair port_pair_unpack(unsigned number);
