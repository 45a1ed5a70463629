- name: Hidden by its importer
  debug: {msg: planted-import}

- name: Hidden by itself too
  debug: {msg: planted-twice}
  no_log: true
