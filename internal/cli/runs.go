package cli

// runCommands lists those that start and steer runs on a server.
func runCommands() declarations { return declarations{} }
