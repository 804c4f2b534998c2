"""The sources of steps: system calls for files, and a proxy for servers. See docs/architecture.md."""
