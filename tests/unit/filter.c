#include "jail/terminal/filter.h"

#include <string.h>

#include "tests/unit/unit.h"

/* What passes of @text when it comes in pieces of @step bytes; with the undoing if @undo. */
static char *
filtered_in_steps(const char *text, size_t step, bool undo)
{
    static TerminalFilter filter;
    static unsigned char output[FILTER_OUTPUT_MAX(4096)];
    memset(&filter, 0, offsetof(TerminalFilter, held));
    GString *passed = g_string_new(NULL);

    for (size_t at = 0, length = strlen(text); at < length; at += step) {
        size_t count =
            filter_run(&filter, (const unsigned char *)text + at, MIN(step, length - at), output);
        g_string_append_len(passed, (const char *)output, undo ? 0 : (gssize)count);
    }
    if (undo)
        g_string_append_len(passed, (const char *)output, (gssize)filter_undo(&filter, output));
    return g_string_free(passed, FALSE);
}

static void
assert_filtered(const char *text, const char *expected)
{
    g_autofree char *whole = filtered_in_steps(text, 4096, false);
    g_autofree char *bytewise = filtered_in_steps(text, 1, false);
    assert_string_equal(whole, expected);
    assert_string_equal(bytewise, expected);
}

static void
test_what_programs_draw_with_passes_unchanged(void **state)
{
    static const char *const texts[] = {
        "plain\r\n\t\b\a é ✳ 🙂",
        "\033[38;2;1;2;3mx\033[m",
        "\033[?1049h\033[2J\033[1;1H",
        "\033[6n\033[c\033[>q",
        "\033[>1u\033[<u",
        "\033[2 q\033[?2026$p",
        "\0337\0338\033M\033(B",
        "\033]0;✳ title\a",
        "\033]8;;https://a.example\033\\",
        "\033]11;?\a",
        "\033]52;c;SGk=\a",
        "\033]9;4;1;50\a",
        "\033]9;3 tests failed\a",
        "\033]777;notify;Title;Body\a",
        "\033]99;;Hello; a=report\033\\",
        "\033]99;i=42:d=0:p=title;Claude Code\033\\\033]99;i=42:d=1:a=focus;\033\\",
        "\033]99;i=opentui-1:p=body:e=1:d=1;SGk=\033\\",
        "\033]99;i=opentui-notifications:p=?;\033\\",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_filtered(texts[i], texts[i]);
}

static void
test_what_reads_from_the_terminal_is_dropped(void **state)
{
    static const char *const texts[] = {
        "\033]52;c;?\a",
        "\033]52;;?\033\\",
        "\033]052;c;?\a",
        "\033]5\n2;c;?\a",
        "\033]52;c;SGk=;?\a",
        "\033]52;c;SGk\a",
        "\033]52;c;SGk=SGk=\a",
        "\033]52;c;G1syMDB+\a",
        "\033]52;c;L2EAYg==\a",
        "\033]5522;type=read;\033\\",
        "\033]1337;Copy\a",
        "\033]50;?\a",
        "\033]9;7;calc\a\033]9;7 ;calc\a\033]9;12\a",
        "\033]99;i=typed:p=?;\a",
        "\033]99;i=typed:p=alive;\a",
        "\033]99;i=typed:a=focus,report;x\a",
        "\033]99;i=typed:a=report;x\a",
        "\033]99;i=typed:c=1;x\a",
        "\033]99;p=icon:e=1;AAAA\a\033]99;n=L2V0Yw==;x\a",
        "\033]99;i=1\a\033]99\a\033]99;i=$(x);x\a",
        "\033]0;\302\234\302\23552;c;?\a",
        "\033Ptmux;\033\033]52;c;?\a\033\\",
        "\033P$qm\033\\",
        "\033_Gt=f;L2V0Yw==\033\\",
        "\033[21t\033[021t\033[;21t",
        "\033[5i\033[1;1;1;1;1;1*y",
        "\033[?2l\033[?1;4294967298l",
        "\033%@\033G\005\033Z",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = g_strconcat("<", texts[i], ">", NULL);
        assert_filtered(text, "<>");
    }
}

static void
test_c1_controls_and_bad_utf8_become_replacement_characters(void **state)
{
    assert_filtered("\x9d"
                    "52",
                    "\uFFFD"
                    "52");
    assert_filtered("\xc2\x9d"
                    "52",
                    "\uFFFD"
                    "52");
    assert_filtered("\xe0\x82\x9d", "\uFFFD\uFFFD");
    assert_filtered("\xe2\x9c\033[m", "\uFFFD\033[m");
}

static void
test_overlong_sequence_is_dropped_whole(void **state)
{
    g_autofree char *filling = g_strnfill(FILTER_SEQUENCE_MAX, '1');
    g_autofree char *text = g_strconcat("\033]0;", filling, "\a<\033[", filling, "m>", NULL);
    assert_filtered(text, "<>");
}

static void
test_only_what_was_left_on_is_undone(void **state)
{
    g_autofree char *tidy =
        filtered_in_steps("\033[?25l\033[31m\033[>1u\033[<u\033[0m\033[?25h", 1, true);
    g_autofree char *crashed = filtered_in_steps("\033[?1049;1000h\033[>1u\033[31m", 1, true);
    assert_string_equal(tidy, "");
    assert_string_equal(crashed, "\033[<1u\033[?1049l\033[?1000l\033[m");
}

/* If dropping one sequence could join its neighbours into another, a second pass would differ. */
static void
test_output_is_valid_utf8_and_passes_the_filter_again_unchanged(void **state)
{
    static const char *const pieces[] = {
        "\033", "\033]", "\033[", "\033P", "\033\\", "\a",   "52;c;", "?",    "21", "t",
        "m",    "0;",    "]",     "\x18",  "\n",     "\xc2", "\x9d",  "\xe2", "é",  " ",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 14); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

        g_autofree char *once = filtered_in_steps(text->str, 3, false);
        assert_true(g_utf8_validate(once, -1, NULL));
        assert_null(strstr(once, "\033]52;c;?"));
        assert_null(strstr(once, "\033[21t"));
        assert_filtered(once, once);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_programs_draw_with_passes_unchanged),
        cmocka_unit_test(test_what_reads_from_the_terminal_is_dropped),
        cmocka_unit_test(test_c1_controls_and_bad_utf8_become_replacement_characters),
        cmocka_unit_test(test_overlong_sequence_is_dropped_whole),
        cmocka_unit_test(test_only_what_was_left_on_is_undone),
        cmocka_unit_test(test_output_is_valid_utf8_and_passes_the_filter_again_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
