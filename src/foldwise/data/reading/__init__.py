"""The steps from whatever the user has to a `Dataset`, which `pipeline` takes in turn."""
