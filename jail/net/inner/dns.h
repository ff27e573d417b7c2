/* The little of DNS that the Gate speaks: one question in, at most one IPv4 address out. Packets
 * come from the Jail, and are hostile. Nothing here asks another server. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DNS_PORT 53
#define DNS_PACKET_MAX 512 /* more than a question and its answer can take */

typedef struct {
    char name[256];     /* lower-case; empty unless it is a normal host name */
    bool wants_ipv4;    /* type A */
    bool wants_address; /* type A or AAAA */
    size_t end;         /* of the question in the packet */
} DnsQuestion;

typedef enum {
    DNS_ANSWER = 0,
    DNS_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
} DnsVerdict;

/* Returns false unless @packet is a query with one well-formed question. */
bool dns_parse(const uint8_t *packet, size_t length, DnsQuestion *question);

/* Turns the query in @packet into its reply, and returns the length. An @address of 0 is none. */
size_t dns_reply(uint8_t packet[DNS_PACKET_MAX], const DnsQuestion *question, DnsVerdict verdict,
                 uint32_t address);
