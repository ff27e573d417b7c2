/* Which kind of place an address is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* IPv4 addresses are in host byte order throughout the Gate. */
#define ADDRESS(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

/* Inside a Jail, each whitelisted name stands for one address from 198.18.0.0/15. */
#define STAND_IN_NETWORK ADDRESS(198, 18, 0, 0)
#define STAND_IN_PREFIX 15

/* The Jail's own address, and its name server's. */
#define JAIL_ADDRESS (STAND_IN_NETWORK + 1)
#define NAME_SERVER_ADDRESS ADDRESS(127, 0, 0, 53)
#define NAME_SERVER_TEXT "127.0.0.53"

#define LOOPBACK_TEXT "127.0.0.1"

typedef enum {
    ADDRESS_PUBLIC, /* the documentation ranges too */
    ADDRESS_PRIVATE,
    ADDRESS_FORBIDDEN, /* this machine, the link (and so cloud metadata), multicast */
} AddressClass;

uint32_t address_mask(unsigned prefix);
bool address_in(uint32_t address, uint32_t network, unsigned prefix);

AddressClass address_class(uint32_t address);
AddressClass address_class_of(const struct sockaddr *address);

struct sockaddr_in address_with_port(uint32_t address, uint16_t port);
void address_format(uint32_t address, char text[INET_ADDRSTRLEN]);

/* Takes four decimal numbers and nothing else. */
bool address_parse(const char *text, uint32_t *address);
