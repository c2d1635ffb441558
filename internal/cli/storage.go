package cli

// storageCommands lists those that look after a data folder.
func storageCommands() declarations { return declarations{} }
