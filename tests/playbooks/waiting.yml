# Stops halfway until the file "go" appears in the home folder.
- name: Waiting
  hosts: web
  gather_facts: false
  tasks:
    - name: Before
      debug: {msg: before}
    - name: Wait
      raw: cd; touch waiting; for i in $(seq 600); do test -e go && exit; sleep 0.1; done
      run_once: true
    - name: After
      debug: {msg: after}
