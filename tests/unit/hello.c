#include "jail/net/inner/hello.h"

#include "tests/unit/unit.h"

static void
add_vector(GString *to, int width, const GString *content)
{
    while (width-- > 0)
        g_string_append_c(to, (char)(content->len >> (8 * width)));
    g_string_append_len(to, content->str, (gssize)content->len);
}

/* A hello with an extension for each of @names, in records of at most @step bytes. */
static GString *
hello_new(const char *const *names, size_t step)
{
    g_autoptr(GString) extensions = g_string_new_len("\x00\x15\x00\x02\x00\x00", 6); /* padding */
    for (; *names != NULL; names++) {
        g_autoptr(GString) name = g_string_new(*names);
        g_autoptr(GString) item = g_string_new_len("", 1);
        g_autoptr(GString) list = g_string_new(NULL);
        add_vector(item, 2, name);
        add_vector(list, 2, item);
        add_vector(g_string_append_len(extensions, "\0", 2), 2, list);
    }
    g_autoptr(GString) body = g_string_new("\3\3................................");
    add_vector(g_string_append_len(body, "\0\0\2\x13\1\1", 7), 2, extensions);
    g_autoptr(GString) message = g_string_new("\1");
    add_vector(message, 3, body);

    GString *records = g_string_new(NULL);
    for (size_t at = 0; at < message->len; at += step) {
        g_autoptr(GString) part =
            g_string_new_len(message->str + at, (gssize)MIN(step, message->len - at));
        add_vector(g_string_append(records, "\x16\3\1"), 2, part);
    }
    return records;
}

static char name[HELLO_NAME_SIZE];

/* From a copy of just that size, so that a sanitizer sees any byte read beyond it. */
static Hello
read_part(const char *bytes, size_t length, bool expected)
{
    g_autofree uint8_t *copy = g_memdup2(bytes, length);
    return hello_read(copy, length, expected, name);
}

static void
test_name_is_found_however_the_hello_is_cut(void **state)
{
    for (size_t step = 1; step < 90; step++) {
        g_autoptr(GString) hello = hello_new((const char *[]){"One.Test.", NULL}, step);
        for (size_t length = 1; length < hello->len; length++)
            assert_int_equal(read_part(hello->str, length, false), HELLO_PARTIAL);
        assert_int_equal(read_part(hello->str, hello->len, false), HELLO_NAMED);
        assert_string_equal(name, "one.test");
    }
}

static void
test_hello_without_a_name_passes_and_one_with_two_does_not(void **state)
{
    g_autoptr(GString) none = hello_new((const char *[]){NULL}, 999);
    g_autoptr(GString) two = hello_new((const char *[]){"one.test", "two.test", NULL}, 999);
    assert_int_equal(read_part(none->str, none->len, true), HELLO_NONE);
    assert_int_equal(read_part(two->str, two->len, true), HELLO_MALFORMED);
}

static void
test_other_protocols_pass_but_no_other_record_where_tls_is_expected(void **state)
{
    assert_int_equal(read_part("GET /", 5, true), HELLO_NONE);
    assert_int_equal(read_part("\x15\3\1\0\2\1\x5a", 7, true), HELLO_MALFORMED);
    assert_int_equal(read_part("\x15\3\1\0\2\1\x5a", 7, false), HELLO_NONE);
    assert_int_equal(read_part("\x16\3\0\0\7\0\0", 7, false), HELLO_NONE);
}

static void
test_damaged_hello_is_never_read_beyond_its_end(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int seen[HELLO_MALFORMED + 1] = {0};
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) hello =
            hello_new((const char *[]){"one.test", NULL}, (size_t)g_rand_int_range(random, 20, 99));
        for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
            hello->str[g_rand_int_range(random, 0, (int)hello->len)] = (char)g_rand_int(random);
        seen[read_part(hello->str, hello->len, true)]++;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(seen); i++)
        assert_true(seen[i] > 100);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_name_is_found_however_the_hello_is_cut),
        cmocka_unit_test(test_hello_without_a_name_passes_and_one_with_two_does_not),
        cmocka_unit_test(test_other_protocols_pass_but_no_other_record_where_tls_is_expected),
        cmocka_unit_test(test_damaged_hello_is_never_read_beyond_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
