playlog_config: ""
