"""Pure rules: values in, value out, the time passed as an argument."""
