"""Usage: share.py FOLDER MOUNT [any-case]

A share, as WSL's /mnt/c or a virtual machine's is: MOUNT shows FOLDER, and inotify hears nothing
there of what is done in FOLDER."""

import os
import sys

import fusepy

folder, mount, *any_case = sys.argv[1:]
STATUS = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size", "st_mtime", "st_ctime")


def real(path):
    found = folder
    for name in filter(None, path.split("/")):
        names = os.listdir(found) if any_case and os.path.isdir(found) else []
        found += "/" + next((x for x in names if x.lower() == name.lower()), name)
    return found


class Share(fusepy.Operations):
    def __call__(self, operation, path, *args):
        if operation in ("mkdir", "rmdir", "unlink", "chmod", "truncate", "open", "readlink"):
            return getattr(os, operation)(real(path), *args[:1])
        return super().__call__(operation, path and real(path), *args)

    def getattr(self, path, fd=None):
        status = os.lstat(path)
        return {key: getattr(status, key) for key in STATUS}

    def readdir(self, path, fd):
        return [".", "..", *os.listdir(path)]

    def create(self, path, mode):
        return os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fd):
        return os.pread(fd, size, offset)

    def write(self, path, data, offset, fd):
        return os.pwrite(fd, data, offset)

    def release(self, path, fd):
        os.close(fd)

    def rename(self, path, new):
        os.rename(path, real(new))


times = {"entry_timeout": 0, "attr_timeout": 0}
fusepy.FUSE(Share(), mount, foreground=True, use_ino=True, allow_other=True, **times)
