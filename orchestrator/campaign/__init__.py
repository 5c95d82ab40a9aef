"""A campaign as a value, and the TOML file that spells one."""
