- name: Make a folder for the package
  ansible.builtin.file:
    path: /var/cache/playlog
    state: directory
    mode: "0755"

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ playlog_package }}"
    dest: /var/cache/playlog/playlog.deb
    mode: "0644"
  register: playlog_copy

# In check mode a new package has not arrived, so nothing after this could be tried.
- name: Set up the daemon
  when: not (ansible_check_mode and playlog_copy is changed)
  block:
    - name: Install the package
      ansible.builtin.apt:
        deb: /var/cache/playlog/playlog.deb

    - name: Write the configuration
      ansible.builtin.copy:
        content: "{{ playlog_config }}"
        dest: /etc/playlog/config.toml
        group: playlog
        mode: "0640"
      when: playlog_config | length > 0
      diff: false
      notify: Restart playlog

    - name: Start the daemon
      ansible.builtin.service:
        name: playlog
        state: started
        enabled: true
