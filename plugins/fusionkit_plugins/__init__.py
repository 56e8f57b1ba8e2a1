"""The built-in components. Each subpackage is a plugin, with the hooks that any other uses."""
