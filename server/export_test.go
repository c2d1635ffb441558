package server

import "github.com/ordo-bus/ordo/internal/disk"

// On returns the options with a folder in place of DataDir.
func (o Options) On(folder disk.Folder) Options {
	o.folder = folder
	return o
}
