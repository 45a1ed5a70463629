# The generated load is made of these tasks' results. A tag says how many in a thousand tasks are like it.
- hosts: all
  tasks:
    - {debug: {msg: never}, when: inventory_hostname == "", tags: ["500"]}
    - {debug: {msg: "Release 48213 is ready for {{ inventory_hostname }}"}, tags: ["50"]}
    - {set_fact: {release_dir: /srv/app/releases/48213, workers: 128}, tags: ["60"]}
    - {file: {path: "{{ scratch }}/conf", state: directory, mode: "0750"}, tags: ["50"]}
    - {copy: {src: modules.yml, dest: "{{ scratch }}/conf/copy.yml"}, tags: ["50"]}
    - {template: {src: service.conf.j2, dest: "{{ scratch }}/conf/service.conf"}, tags: ["50"]}
    - {stat: {path: "{{ scratch }}/conf/service.conf"}, tags: ["50"]}
    - {lineinfile: {path: "{{ scratch }}/conf/service.conf", line: timeout = 300}, tags: ["30"]}
    - {file: {path: "{{ scratch }}/conf/{{ item }}", state: directory}, loop: [logs, cache, run], tags: ["30"]}
    - {command: uname -sr, changed_when: false, tags: ["60"]}
    - {command: df -k /, changed_when: false, tags: ["30"]}
    - {command: "ls -l {{ scratch }}/conf", changed_when: false, tags: ["18"]}
    - {command: "sha256sum {{ scratch }}/conf/service.conf", tags: ["20"]}
    - {shell: (dpkg-query -W || rpm -qa) | head -n 400, changed_when: false, tags: ["2"]}
    - {command: cat /run/app/48213.pid, ignore_errors: true, tags: ["0"]}
