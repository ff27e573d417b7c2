/* The input is a packet for the Gate's name server. */
#include "jail/net/inner/dns.h"

#include <string.h>

#include "jail/policy/whitelist.h"
#include "tests/fuzz/fuzz.h"

#define HEADER_SIZE 12

/* No other labels may pass for a whitelisted name. */
static void
check_name_is_the_packets(const DnsQuestion *question, const uint8_t *packet)
{
    g_assert_true(host_name_is_normal(question->name));
    g_auto(GStrv) labels = g_strsplit(question->name, ".", -1);
    const uint8_t *at = packet + HEADER_SIZE;
    for (char **label = labels; *label != NULL; label++, at += 1 + *at) {
        g_assert_cmpuint(*at, ==, strlen(*label));
        g_assert_true(g_ascii_strncasecmp((const char *)at + 1, *label, *at) == 0);
    }
    g_assert_true(*at == 0 && at + 5 == packet + question->end);
}

static void
check_reply(const DnsQuestion *question, const uint8_t *query, uint32_t address)
{
    uint8_t packet[DNS_PACKET_MAX];
    memcpy(packet, query, question->end);
    size_t length = dns_reply(packet, question, DNS_ANSWER, address);
    g_assert_true(length >= question->end && length <= sizeof packet);
    g_assert_true(memcmp(packet, query, 2) == 0);
    g_assert_true(memcmp(packet + HEADER_SIZE, query + HEADER_SIZE, question->end - HEADER_SIZE) ==
                  0);

    /* Or two servers could answer each other for ever. */
    g_assert_false(dns_parse(packet, length, &(DnsQuestion){0}));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DnsQuestion question;
    if (!dns_parse(data, size, &question))
        return 0;

    g_assert_true(question.end <= size && question.end <= DNS_PACKET_MAX);
    g_assert_false(dns_parse(data, question.end - 1, &(DnsQuestion){0}));
    if (question.name[0] != '\0')
        check_name_is_the_packets(&question, data);
    check_reply(&question, data, 0);
    check_reply(&question, data, address_to_number(JAIL_ADDRESS));
    return 0;
}
