package cli

// schemaCommands lists those for the registry of types.
func schemaCommands() declarations { return declarations{} }
