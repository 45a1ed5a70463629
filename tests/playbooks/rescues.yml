- name: Nested rescues
  hosts: web
  gather_facts: false
  tasks:
    - block:
        - block:
            - name: Fail inside
              fail: {msg: inner}
              when: idx != 3
          rescue:
            - name: Fail in the rescue
              fail: {msg: again}
              when: idx == 1
        - name: Include a missing file
          include_tasks: tasks/missing.yml
          when: idx == 3
      rescue:
        - name: Recover
          debug: {msg: recovered}
    - block:
        - name: Fail with no rescue
          fail: {msg: for good}
          when: idx == 2
      always:
        - name: Tidy
          debug: {msg: tidied}
    - block:
        - name: Fail after the missing file
          fail: {msg: later}
          when: idx == 3
      rescue:
        - name: Recover again
          debug: {msg: recovered}
