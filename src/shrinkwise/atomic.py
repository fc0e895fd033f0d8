"""Write a file whole or not at all."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, whose content takes the place of `path` if the block ends without an error.

    After any failure, a full disk or Ctrl-C included, `path` is as it was and nothing is left beside it.
    A symbolic link stays a link, and an existing file keeps its permissions. The temporary path has the
    same extension as `path`, for writers that choose a format by extension.
    """
    path = Path(path)
    if path.is_dir():
        raise _refusal(errno.EISDIR, path)
    if path.exists() and not os.access(path, os.W_OK):
        raise _refusal(errno.EACCES, path)
    with _pouring(path) if is_stream(path) else _renaming(path) as temporary:
        yield temporary


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or an open descriptor, which a new file must not replace."""
    # /dev/stdout leads to a regular file when the shell has redirected it.
    if re.fullmatch(r"/dev/std(in|out|err)|/(dev|proc/\w+)/fd/\d+", str(path)):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    target = path.resolve()
    # Beside the target, because a rename is atomic only within one file system. Not in a temporary
    # folder, because on Windows a file that is moved out of one stays private to its owner.
    temporary = target.with_name(f".shrinkwise-{os.urandom(6).hex()}{''.join(path.suffixes[-2:])}")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        # Some file systems report a full disk only when the data is flushed.
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            _keep_access(target.stat(), temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and str(error.filename or temporary) == str(temporary):
            raise _refusal(error.errno, path) from None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _pouring(path: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="shrinkwise-") as folder:
        temporary = Path(folder, path.name)
        yield temporary
        with temporary.open("rb") as written, path.open("ab") as stream:
            shutil.copyfileobj(written, stream)


def _keep_access(old: os.stat_result, new: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(PermissionError):
                os.chown(new, owner, group)
    new.chmod(stat.S_IMODE(old.st_mode))


def _refusal(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), str(path))
