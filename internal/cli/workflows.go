package cli

// workflowCommands lists those that need no server.
func workflowCommands() declarations { return declarations{} }
