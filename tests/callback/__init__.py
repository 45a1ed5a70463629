"""Unit tests of the callback's modules. They need neither Ansible nor the binary."""
