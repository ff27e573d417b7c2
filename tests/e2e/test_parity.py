"""Everyday jobs give the same result in a Jail as outside, or slop says why not."""

import pytest

from harness.parity import same

pytestmark = pytest.mark.slow


def test_c_program_is_made_and_run(user):
    user.write("app/hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    assert same(user, "make -s hello; ./hello") == "hello\n"
