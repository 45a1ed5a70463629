# packaging/build adds the version, the repository and the callback.
namespace: playlog
name: playlog
description: Records Ansible runs in playlog, and installs its daemon
readme: README.md
authors: [The playlog project]
license: [MIT, Apache-2.0]
tags: [monitoring, tools]
