# ansible-runner drops each of these results, because it has over 700,000 characters.
- name: Oversized results
  hosts: web-01
  gather_facts: false
  tasks:
    - name: Large change
      raw: "head -c 400000 /dev/zero | tr '\\0' x"
      notify: note the change
    - name: Large look
      raw: "head -c 400000 /dev/zero | tr '\\0' x"
      changed_when: false
    - name: Large loop
      raw: "head -c 200000 /dev/zero | tr '\\0' x"
      loop: [first, second]
      changed_when: item == 'second'
    - import_role: {name: example.site.audit}
    - meta: flush_handlers
    - name: Large failure
      raw: "head -c 400000 /dev/zero | tr '\\0' x; echo no space left >&2; exit 3"
  handlers:
    - name: note the change
      debug: {msg: noted}
