#include "jail/net/inner/dns.h"

#include <string.h>

#include "jail/policy/whitelist.h"
#include "tests/unit/unit.h"

#define HEADER "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define TYPE_A "\0\0\1\0\1"
#define PARSE(text, question) parse((const uint8_t *)(text), sizeof(text) - 1, question)

/* From a copy of the exact size, so that a sanitizer sees any read past the end. */
static bool
parse(const uint8_t *packet, size_t length, DnsQuestion *question)
{
    g_autofree uint8_t *copy = g_memdup2(packet, length);
    return dns_parse(copy, length, question);
}

static void
test_question_is_lower_cased_and_answered(void **state)
{
    static const char reply[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\3One\4TEST" TYPE_A
                                "\xc0\x0c\0\1\0\1\0\0\0\x1e\0\4\xc6\x12\1\0";
    uint8_t packet[DNS_PACKET_MAX] = HEADER "\3One\4TEST" TYPE_A;
    DnsQuestion question;
    assert_true(dns_parse(packet, 26, &question));
    assert_string_equal(question.name, "one.test");
    assert_int_equal(dns_reply(packet, &question, DNS_ANSWER, 0xc6120100), sizeof reply - 1);
    assert_memory_equal(packet, reply, sizeof reply - 1);
}

static void
test_label_cannot_smuggle_a_dot_or_a_nul(void **state)
{
    DnsQuestion question;
    assert_true(PARSE(HEADER "\10one.test" TYPE_A, &question));
    assert_string_equal(question.name, "");
    assert_true(PARSE(HEADER "\3one\6test\0x" TYPE_A, &question));
    assert_string_equal(question.name, "");
}

static void
test_replies_pointers_and_cut_questions_are_ignored(void **state)
{
    DnsQuestion question;
    assert_false(PARSE("\x12\x34\x81\0\0\1\0\0\0\0\0\0\1x" TYPE_A, &question));
    assert_false(PARSE(HEADER "\xc0\x0c" TYPE_A, &question));

    static const uint8_t whole[] = HEADER "\3one\4test" TYPE_A;
    for (size_t length = 0; length < sizeof whole - 1; length++)
        assert_false(parse(whole, length, &question));
}

static void
test_any_packet_gives_a_normal_name_or_none_and_a_reply_that_fits(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int parsed = 0;

    for (int round = 0; round < 20000; round++) {
        uint8_t packet[DNS_PACKET_MAX] = HEADER;
        size_t length = (size_t)g_rand_int_range(random, 12, DNS_PACKET_MAX);
        memset(packet + 12, 'x', length - 12);
        for (size_t at = 12; at < length; at += 1U + packet[at])
            packet[at] = g_rand_int_range(random, 0, 6) ? g_rand_int_range(random, 0, 66) : 0;
        packet[g_rand_int_range(random, 0, (int)length)] = (uint8_t)g_rand_int(random);

        DnsQuestion question;
        if (!parse(packet, length, &question))
            continue;
        parsed++;
        assert_true(question.name[0] == '\0' || host_name_is_normal(question.name));
        assert_in_range(dns_reply(packet, &question, DNS_ANSWER, 1), 12, DNS_PACKET_MAX);
    }
    assert_true(parsed > 1000);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_question_is_lower_cased_and_answered),
        cmocka_unit_test(test_label_cannot_smuggle_a_dot_or_a_nul),
        cmocka_unit_test(test_replies_pointers_and_cut_questions_are_ignored),
        cmocka_unit_test(test_any_packet_gives_a_normal_name_or_none_and_a_reply_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
