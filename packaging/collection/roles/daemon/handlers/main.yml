- name: Restart playlog
  ansible.builtin.service:
    name: playlog
    state: restarted
