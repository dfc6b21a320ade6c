"""Runs `pwd-data` commands under a fault, each in a fork of this process so that none pays for the imports.

Takes one JSON request on each line of standard input, and answers with the exit code, the messages and the number of
changes to files. `kill_at` ends the command at that change; `size_limit` is the most bytes that a file may hold.
"""

import json
import os
import resource
import signal
import sys
from importlib import import_module

import pwd_data
from pwd_cli.data import main
from pwd_data.dataset import store
from pwd_data.sampling import survey

CHANGE = "\0"


def run(folder, arguments, kill_at=None, size_limit=None):
    changes = 0

    def watch(event, details):
        nonlocal changes
        is_write = event == "open" and details[2] & os.O_TRUNC
        if (is_write or event in ("os.rename", "os.remove")) and not str(details[0]).endswith("lock"):
            os.write(2, CHANGE.encode())
            changes += 1
            if changes - 1 == kill_at:
                if is_write:  # the worst moment is when the file is open and still empty
                    os.close(os.open(details[0], details[2]))
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    if size_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
    sys.addaudithook(watch)
    try:
        main(arguments)
    except SystemExit as end:
        os._exit(end.code or 0)
    finally:
        sys.excepthook(*sys.exc_info())
        os._exit(99)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    store._SAVE_SECONDS = 0
    survey._SCENE_SIZE = survey._PHOTO_SIZE = (128, 128)
    import_module("pwd_data.formats.gis.geopackage")
    for name in pwd_data.__all__:
        getattr(pwd_data, name)
    for request in sys.stdin:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            run(**json.loads(request))
        os.close(writing)
        with os.fdopen(reading) as output:
            said = output.read()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps([code, said.replace(CHANGE, ""), said.count(CHANGE)]), flush=True)
