package cli

// accessCommands lists those that decide who may do what.
func accessCommands() declarations { return declarations{keysCommand} }
