# Each task fails in a way that people paste into a search.
- hosts: all
  gather_facts: false
  ignore_errors: true
  vars:
    db_password: "Corr3ct-{{ 'Horse' }}-{{ inventory_hostname }}"
    api_token: Zx81kqpw7Lm
  tasks:
    - name: Build
      shell: echo compiling; echo "the linker gave up on libfoo"; exit 2
    - name: Test
      shell: echo "3 checks did not pass"; exit 1
    - name: Connect
      shell: echo "cannot open postgres://app:{{ db_password }}@db/shop" >&2; exit 1
    - name: Sign in
      fail:
        msg: "the gateway does not accept {{ api_token }} any more"
    - name: Lock
      fail:
        msg: "{{ inventory_hostname }} lost the lock at 2024-05-01 09:30:0{{ groups.all.index(inventory_hostname) }}"
    - name: Inspect
      file:
        path: /no/such/folder
        state: file
    - name: Mount
      fail:
        msg: "{{ 'the volume is busy' if inventory_hostname == 'web1' else 'the quota is used up' }}"
    - name: Run a tool
      command: /no/such/tool
    - name: Greet
      debug:
        msg: "{{ nobody_set_this }}"
    - name: Check health
      command: echo degraded
      register: health
      failed_when: "'degraded' in health.stdout"
    - name: Report health
      command: echo degraded
