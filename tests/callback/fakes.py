"""Stand-ins for Ansible's modules and objects, with only the parts that the callback uses."""

import itertools
import sys
from types import SimpleNamespace

task_numbers = itertools.count(1)


class Display:
    def __init__(self):
        self._warns = {}
        self._deprecations = {}
        self._errors = {}
        self.stdout = []
        self.stderr = []

    def display(self, text, color=None, stderr=False):
        stream = self.stderr if stderr else self.stdout
        stream.append(text)


class CallbackBase:
    def __init__(self, options=None):
        self._display = Display()
        self._options = options

    def get_option(self, name):
        return self._options.get(name)

    def _get_diff(self, diff):
        return f"\x1b[0;31m-{diff['before']}\x1b[0m\n+{diff['after']}\n"

    def _get_item_label(self, data):
        return data.get("item")


class Templar:
    """Renders nothing. It fails on any template, as Ansible does on one with an undefined variable."""

    def __init__(self, loader, variables):
        pass

    def template(self, value):
        if "{{" in str(value):
            raise LookupError(value)
        return value


def install_ansible_modules():
    """Makes `import ansible` work in this process."""
    sys.modules["ansible"] = SimpleNamespace(
        constants=SimpleNamespace(DEFAULT_NO_LOG=False, DEFAULT_STDOUT_CALLBACK="default", COLOR_WARN="purple"),
        context=SimpleNamespace(CLIARGS={}),
        release=SimpleNamespace(__version__="2.19.0"),
    )
    sys.modules["ansible.template"] = SimpleNamespace(Templar=Templar)
    sys.modules["ansible.plugins.callback"] = SimpleNamespace(CallbackBase=CallbackBase)


def encrypted(plaintext):
    """Text in the form of a vault. Its content is only the plaintext in hex."""
    return f"$ANSIBLE_VAULT;1.1;AES256\n{plaintext.encode().hex()}\n"


class Vault:
    def __init__(self):
        self.decryption_count = 0
        self.secrets = []

    def decrypt(self, ciphertext):
        self.decryption_count += 1
        _header, content = ciphertext.decode().split()
        return bytes.fromhex(content)


class EncryptedString:
    """A `!vault` value. The callback knows it by the name of its class."""

    def __init__(self, plaintext):
        self._ciphertext = encrypted(plaintext)

    def __repr__(self):
        raise AssertionError("this decrypts the value in some versions of Ansible")


class Loader:
    def __init__(self):
        self._vault = Vault()
        self._FILE_CACHE = {}

    def get_basedir(self):
        return "/nonexistent"


def fake_playbook(path="__adhoc_playbook__"):
    return SimpleNamespace(_file_name=str(path), _loader=Loader(), get_plays=list)


def fake_play(variables=None, **attributes):
    inventory = SimpleNamespace(_sources=[], hosts={}, groups={}, get_hosts=lambda *_, **__: [])
    manager = SimpleNamespace(get_vars=lambda play: variables or {}, _inventory=inventory)
    defaults = {
        "_uuid": "play",
        "_loader": None,
        "hosts": "all",
        "serial": [],
        "strategy": "linear",
        "max_fail_percentage": None,
    }
    return SimpleNamespace(get_name=lambda: "Deploy", get_variable_manager=lambda: manager, **(defaults | attributes))


def fake_task(name="Ping", location="", search_path=(), **attributes):
    defaults = {
        "_uuid": f"task-{next(task_numbers)}",
        "_parent": None,
        "_role": None,
        "action": "ping",
        "args": {},
        "environment": None,
        "register": None,
        "tags": [],
        "no_log": None,
        "check_mode": False,
        "diff": False,
        "delegate_to": None,
        "ignore_unreachable": None,
        "any_errors_fatal": False,
        "run_once": False,
    }
    return SimpleNamespace(
        get_name=lambda: name,
        get_path=lambda: location,
        get_vars=dict,
        get_search_path=lambda: [str(folder) for folder in search_path],
        **(defaults | attributes),
    )


def fake_block(*children, rescue=()):
    """A block that becomes the parent of the tasks and blocks in both of its parts."""
    block = SimpleNamespace(_uuid=f"block-{next(task_numbers)}", _parent=None, block=children, rescue=rescue)
    for child in (*children, *rescue):
        child._parent = block
    return block


def fake_host(name):
    return SimpleNamespace(get_name=lambda: name)


def fake_stats(rescued_by_host, custom=None):
    def summarize(host):
        return {"ok": 1, "failures": 0, "rescued": rescued_by_host[host]}

    return SimpleNamespace(processed=rescued_by_host, summarize=summarize, custom=custom or {})


def let_ansible_mask(monkeypatch, secret):
    """Stands in for the masking of newer Ansible, and replaces the secret with a question mark."""
    ansible_secrets = SimpleNamespace(mask_secrets=lambda text: text.replace(secret, "?"))
    monkeypatch.setitem(sys.modules, "ansible.module_utils.secrets", ansible_secrets)
