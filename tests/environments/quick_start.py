"""Makes each start of Python cheaper, and leaves the program's own code as it is.

Python imports this first in each environment whose description has the line `# preload: quick_start`. The tests start
Ansible and its modules thousands of times, and most of what those processes do is to load code.
"""

import _imp
import atexit
import gc
import marshal
import os
import zipimport
from importlib.util import source_hash

# Python's own threshold makes it search for garbage hundreds of times while Ansible loads, and find almost none.
OBJECTS_BETWEEN_COLLECTIONS = 200_000
CACHE = os.path.join(os.path.dirname(__file__), "zipped-bytecode")

compile_zipped_source = zipimport._compile_source


def compile_once(path, source):
    """Ansible sends a module as a new zip of sources for each task and host, and Python keeps no bytecode of those."""
    cached = os.path.join(CACHE, source_hash(source).hex())
    try:
        with open(cached, "rb") as file:
            code = marshal.loads(file.read())
    except OSError:
        code = compile_zipped_source(path, source)
        store(cached, code)
    # A traceback must name this zip, and not the one that was compiled first.
    _imp._fix_co_filename(code, path)
    return code


def store(path, code):
    # Another process must not read a file that is half written.
    unfinished = f"{path}.{os.getpid()}"
    try:
        os.makedirs(CACHE, exist_ok=True)
        with open(unfinished, "wb") as file:
            marshal.dump(code, file)
        os.replace(unfinished, path)
    except OSError:
        # A module may run as a user who cannot write here.
        pass


gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
# This runs after all other exit handlers, and spares Python a last search through everything that it has loaded.
atexit.register(gc.freeze)
zipimport._compile_source = compile_once
