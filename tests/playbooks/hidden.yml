- name: Hidden
  hosts: web-01
  gather_facts: false
  tasks:
    - name: Literal argument
      command: echo planted-argument
      no_log: true
    - name: Shown between
      debug: {msg: in plain sight}
    - no_log: true
      name: Loop that fails
      shell: echo {{ item }}; exit 1
      loop:
        - planted-item-1
        - planted-item-2
      ignore_errors: true
    - name: Retry
      command: echo planted-retry
      register: attempt
      until: attempt.attempts | default(0) > 1
      retries: 2
      delay: 0
      no_log: true
    - name: Diff
      copy: {dest: "{{ lookup('env', 'HOME') }}/hidden.txt", content: planted-diff, mode: "0600"}
      no_log: true
    - name: Warn
      notice:
      no_log: true
    - name: Record
      set_stats: {data: {key: planted-record}}
      no_log: true
    - name: Include
      include_tasks: tasks/extra.yml
      loop: [planted-include]
      no_log: true
    - no_log: true
      block:
        - name: Inherited
          debug: {msg: planted-block}
    - import_tasks: tasks/hidden.yml
      no_log: true
    - name: Shown after
      debug: {msg: also in plain sight}
