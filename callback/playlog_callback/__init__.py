"""The Ansible callback, a module for each job.

Ansible never imports this package. It loads `callback_plugin/playlog.py`, which `callback/bundle.py` makes by joining
these modules, so run that script after each edit. All of the modules share one namespace there: each top-level name
must be unique, and a sibling is imported only as `from .module import name`.

The code runs on Python 3.8 and later, with nothing but the standard library, Ansible and its PyYAML.

Ansible forks a worker for each result, and after a fork the first call of any function costs a page fault or two. So
the path from a hook to the journal tests for rare cases before it calls the functions that handle them.
"""
