"""What each release stored, as it wrote it. Every later slop must open all of it.

VERSION/SOURCE/ is a home whose vault has its key from SOURCE. Every key in it is made up. These are
never edited: a new release adds its own, with write.py.
"""

from pathlib import Path

# Projects, trust and key files are recorded by their paths. This one is the same in every run, and
# private to it, since tests/isolate mounts a /dev/shm of its own.
HOME = Path("/dev/shm/release")
SOURCES = ("file", "passphrase")
PASSPHRASE = "a made-up passphrase"
