# Uses ARA's actions, and has facts, a delegated loop and a secret.
- name: Annotated
  hosts: web
  gather_subset: ["!all", "!min", "platform"]
  vars:
    ara_playbook_name: release
    ara_playbook_labels: [deploy]
  tasks:
    - name: Note the ticket
      ara_record: {key: ticket, value: OPS-7}
      run_once: true
    - name: Note several things
      ara_record: {key: "{{ item.key }}", value: "{{ item.value }}", type: "{{ item.type }}"}
      loop:
        - {key: ticket, value: OPS-8, type: text}
        - {key: ticket, value: OPS-8, type: text}
        - {key: site, value: "https://example.org", type: url}
        - {key: ports, value: [80, 443], type: list}
      run_once: true
      register: noted
    - name: Label the run
      ara_label: {labels: [running, "os:{{ ansible_facts.system }}"]}
      run_once: true
    - name: Take a label back
      ara_label: {labels: [running], state: absent}
      run_once: true
      register: labelled
    - name: Check what the actions returned
      assert:
        that:
          - noted.results | map(attribute='changed') | list == [true, false, true, true]
          - noted.results[3].value == [80, 443]
          - noted.results[0].created[10] == 'T' and noted.results[0].updated is string
          - labelled is changed and 'os:Linux' in labelled.labels and 'running' not in labelled.labels
        quiet: true
      run_once: true
    - name: Tell each balancer
      debug: {msg: "{{ item }}"}
      delegate_to: "{{ item }}"
      loop: [lb1, lb2]
      tags: [balance]
      run_once: true
