- name: Details
  hosts: web-01
  gather_subset: ["!all"]
  vars:
    stage: blue
    playlog_name: "deploy {{ stage }}"
    ara_playbook_labels: "from-ara, second"
  tasks:
    - name: Copy to the others
      command: echo {{ item }}
      delegate_to: "{{ item }}"
      loop: [web-01, 192.0.2.10, "2001:db8::10"]
      when: item != inventory_hostname
      tags: [copy, cluster]
    - name: Write a file
      copy: {dest: "{{ lookup('env', 'HOME') }}/written.txt", content: "port = 81\n", mode: "0600"}
    - name: Print odd things
      raw: printf 'nul \0 and \377 and <b>'
    - name: Keep odd values
      set_fact:
        day: 2024-05-01
        nothing: .nan
    - name: Note the release
      set_stats: {data: {release: "1.2.3"}}
    - name: Note a count per host
      set_stats: {data: {restarts: 2}, per_host: true}
