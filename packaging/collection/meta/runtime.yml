requires_ansible: ">=2.9.10"
