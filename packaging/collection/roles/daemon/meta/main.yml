galaxy_info:
  author: The playlog project
  description: Installs and starts the playlog daemon
  license: MIT OR Apache-2.0
  min_ansible_version: "2.9.10"
