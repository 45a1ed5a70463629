argument_specs:
  main:
    short_description: Installs the playlog daemon from its Debian package, and starts it
    options:
      playlog_package:
        description: The .deb file, on the controller.
        type: str
        required: true
      playlog_config:
        description:
          - TOML for /etc/playlog/config.toml, which should set C(db).
          - If it is empty, the file is left as it is.
        type: str
        default: ""
