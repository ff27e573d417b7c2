#include "jail/net/inner/dns.h"

#include <string.h>

#include "jail/policy/whitelist.h"

#define HEADER_SIZE 12
#define NAME_SIZE_MAX 255
#define LABEL_SIZE_MAX 63 /* higher values are pointers, which a first name cannot need */
#define TYPE_A 1
#define TYPE_AAAA 28
#define CLASS_INTERNET 1
#define TIME_TO_LIVE 30

static unsigned
number_at(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

bool
dns_parse(const uint8_t *packet, size_t length, DnsQuestion *question)
{
    /* The top five bits are zero in a standard query. */
    if (length < HEADER_SIZE || (packet[2] & 0xf8) != 0 || number_at(packet + 4) != 1)
        return false;

    *question = (DnsQuestion){0};
    size_t at = HEADER_SIZE;
    size_t used = 0;
    bool plain = true;
    while (at < length && packet[at] != 0) {
        size_t size = packet[at++];
        if (size > LABEL_SIZE_MAX || size > length - at || at + size - HEADER_SIZE >= NAME_SIZE_MAX)
            return false;
        if (used > 0)
            question->name[used++] = '.';
        for (; size > 0; size--, at++) {
            plain &= packet[at] != '.' && packet[at] != '\0';
            question->name[used++] = g_ascii_tolower((char)packet[at]);
        }
    }
    if (length - at < 5)
        return false;

    unsigned type = number_at(packet + at + 1);
    if (!plain || number_at(packet + at + 3) != CLASS_INTERNET ||
        !host_name_is_normal(question->name))
        question->name[0] = '\0';
    question->wants_ipv4 = type == TYPE_A;
    question->wants_address = type == TYPE_A || type == TYPE_AAAA;
    question->end = at + 5;
    return true;
}

size_t
dns_reply(uint8_t packet[DNS_PACKET_MAX], const DnsQuestion *question, DnsVerdict verdict,
          uint32_t address)
{
    // clang-format off
    const uint8_t record[] = {
        0xc0, HEADER_SIZE, /* the question's name */
        0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TIME_TO_LIVE,
        0, 4, (uint8_t)(address >> 24), (uint8_t)(address >> 16), (uint8_t)(address >> 8), (uint8_t)address,
    };
    // clang-format on

    packet[2] = 0x84 | (packet[2] & 0x01); /* an authoritative reply; recursion as it was asked */
    packet[3] = 0x80 | (uint8_t)verdict;   /* recursion is available */
    memset(packet + 6, 0, HEADER_SIZE - 6);
    if (address == 0)
        return question->end;

    packet[7] = 1;
    memcpy(packet + question->end, record, sizeof record);
    return question->end + sizeof record;
}
