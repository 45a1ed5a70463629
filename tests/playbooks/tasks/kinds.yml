- name: Print dots
  ansible.builtin.command: printf "Reading lists\nBuilding the tree..."
