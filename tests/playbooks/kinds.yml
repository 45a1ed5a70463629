# One result of each kind, in few enough tasks to run under every stdout callback.
- name: Every kind of result
  hosts: web-01,192.0.2.10,db-down
  gather_facts: false
  tasks:
    - name: Reach the host
      ansible.builtin.command: echo reached
      notify: Reload the site
    - name: Say hello
      ansible.builtin.debug:
        msg: "hello\nghost failed"
    - name: Only on the first
      ansible.builtin.debug:
        msg: first
      when: inventory_hostname == "web-01"
    - name: Go through a list
      ansible.builtin.command: echo {{ item }}
      loop: [one, two]
      when: item == "one"
    - name: Ask another host
      ansible.builtin.debug:
        msg: asked
      delegate_to: localhost
    - name: Take in more tasks
      ansible.builtin.include_tasks: tasks/kinds.yml
    - name: Fail and go on
      ansible.builtin.fail:
        msg: this does not matter
      ignore_errors: true
      when: inventory_hostname == "192.0.2.10"
    - block:
        - name: Fail into a rescue
          ansible.builtin.fail:
            msg: this is caught
          when: inventory_hostname == "web-01"
      rescue:
        - name: Recover
          ansible.builtin.debug:
            msg: recovered
    - name: Check the disk
      ansible.builtin.shell: echo checking; echo the disk is full >&2; exit 3
      when: inventory_hostname == "192.0.2.10"
  handlers:
    - name: Reload the site
      ansible.builtin.debug:
        msg: reloaded
