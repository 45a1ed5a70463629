- name: A little of everything
  hosts: all
  gather_facts: false
  tasks:
    - name: Learn the system
      setup: {filter: ansible_system}
    - name: Write the settings
      copy: {dest: "{{ inventory_dir }}/{{ idx }}.conf", content: "port = 8{{ idx }}\n", mode: "0600"}
      notify: Reload
    - name: Rotate logs
      command: echo rotated {{ item }}
      loop: [access, error]
      when: idx != 2
    - block:
        - name: Wait for the größe
          command: "false"
          register: probe
          until: probe.rc == 0
          retries: 2
          delay: 0
          delegate_to: web-01
      rescue:
        - name: Note the release
          set_stats: {data: {release: "1.2.3"}}
    - name: Verify
      assert: {that: idx != 3}
  handlers:
    - name: Reload
      debug: {msg: reloaded}
