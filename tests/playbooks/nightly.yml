# Run with -e night=N. One task drifts, one is flaky and one is slow; a test plants the regression by editing the port.
- name: Nightly
  hosts: web
  gather_facts: false
  vars:
    port: 80
  tasks:
    - name: Install once
      debug: {msg: installed}
      changed_when: night | int == 1
    - name: Rewrite motd
      copy: {dest: "{{ inventory_dir }}/motd", content: "night {{ night }}\n"}
      when: idx == 1
    - name: Warm cache
      raw: sleep 1.1; echo cache of /srv/assets is warm
      changed_when: false
      run_once: true
    - name: Probe optional agent
      fail: {msg: no agent}
      ignore_errors: true
    - name: Reach mirror
      assert: {that: "idx != 2 or night | int not in [3, 6]", fail_msg: mirror timed out, quiet: true}
    - name: Check listeners
      assert:
        that: "item != 8080"
        fail_msg: "{{ inventory_hostname }} cannot bind port {{ item }} at {{ now().isoformat() }}"
        quiet: true
      loop: [22, "{{ port }}"]
    - name: Announce
      debug: {msg: done}
